//! Who may connect, and what each may do.

use std::{fmt, hint::black_box};

use crate::{Destination, wildcard::Pattern};

/// A password. It can be compared, and cannot be printed.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(String);

impl Password {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// Whether `offered` is this password. The time taken does not depend on where they differ.
    pub fn is(&self, offered: &str) -> bool {
        let pairs = offered.bytes().zip(self.0.bytes().cycle());
        let difference = pairs.fold(0, |difference, (a, b)| black_box(difference | (a ^ b)));
        (difference == 0) & (offered.len() == self.0.len())
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}

/// An `authenticationUser`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    /// `username`.
    pub name: String,
    /// `password`.
    pub password: Password,
    /// `groups`.
    pub groups: Vec<String>,
}

/// `simpleAuthenticationPlugin`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Authentication {
    /// `users`. Of two with one name, the later counts.
    pub users: Vec<User>,
    /// `anonymousGroup`, under `anonymousAccessAllowed`.
    pub anonymous_group: Option<String>,
}

impl Authentication {
    /// The groups of a client with these credentials, or `None` if it is refused.
    /// Only a client that gives neither a name nor a password is anonymous.
    pub fn groups(&self, name: Option<&str>, password: Option<&str>) -> Option<&[String]> {
        if name.is_none() && password.is_none() {
            return self.anonymous_group.as_ref().map(std::slice::from_ref);
        }
        let user = self.users.iter().rfind(|user| Some(user.name.as_str()) == name)?;
        user.password.is(password?).then_some(&user.groups)
    }
}

/// Something that a client may be allowed to do to a destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    /// Consume and browse.
    Read,
    /// Send.
    Write,
    /// Create, which the first use does, and remove.
    Admin,
}

/// The groups that hold each right. The group `*` stands for any group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// `read`.
    pub read: Vec<String>,
    /// `write`.
    pub write: Vec<String>,
    /// `admin`.
    pub admin: Vec<String>,
}

impl Access {
    fn grants(&self, groups: &[String], right: Right) -> bool {
        let holders = match right {
            Right::Read => &self.read,
            Right::Write => &self.write,
            Right::Admin => &self.admin,
        };
        groups.iter().any(|group| holders.iter().any(|holder| holder == "*" || holder == group))
    }
}

/// `authorizationPlugin`. Unlike policies, all the entries that match add up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Authorization {
    /// `authorizationEntries`.
    pub entries: Vec<(Pattern, Access)>,
    /// `defaultEntry`, which adds to the entries of every destination that is not temporary.
    pub default: Access,
    /// `tempDestinationAuthorizationEntry`. With `None`, temporary destinations are open to all.
    pub temporary: Option<Access>,
}

impl Authorization {
    /// Whether a member of `groups` has `right` on a destination that is not temporary.
    /// For a wildcard, one entry must grant it on everything that the wildcard matches.
    pub fn allows(&self, groups: &[String], right: Right, destination: &Destination) -> bool {
        let wanted = Pattern::from(destination);
        let mut entries = self.entries.iter();
        self.default.grants(groups, right)
            || entries
                .any(|(pattern, access)| access.grants(groups, right) && pattern.covers(&wanted))
    }

    /// Whether a member of `groups` has `right` on temporary destinations.
    pub fn allows_temporary(&self, groups: &[String], right: Right) -> bool {
        self.temporary.as_ref().is_none_or(|access| access.grants(groups, right))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_password_admits() {
        let user =
            User { name: "ann".into(), password: Password::new("abab"), groups: vec!["g".into()] };
        let plugin = Authentication { users: vec![user], anonymous_group: Some("guests".into()) };
        assert_eq!(plugin.groups(Some("ann"), Some("abab")).unwrap(), ["g"]);
        assert_eq!(plugin.groups(None, None).unwrap(), ["guests"]);
        for wrong in [None, Some(""), Some("ab"), Some("abababab"), Some("abaB")] {
            assert_eq!(plugin.groups(Some("ann"), wrong), None);
        }
        assert_eq!(plugin.groups(None, Some("abab")), None);
        assert!(!format!("{plugin:?}").contains("abab"));
    }

    #[test]
    fn a_wildcard_gains_nothing_from_a_narrower_entry() {
        let groups = ["g".to_owned()];
        let access = Access { read: groups.to_vec(), ..Access::default() };
        let map =
            Authorization { entries: vec![(Pattern::queue("A.*"), access)], ..Default::default() };
        let allows = |right, name| map.allows(&groups, right, &Destination::queue(name));
        assert!(allows(Right::Read, "A.B") && allows(Right::Read, "A.*"));
        assert!(!allows(Right::Read, "A.>") && !allows(Right::Read, "*.B"));
        assert!(!allows(Right::Write, "A.B"));
    }
}
