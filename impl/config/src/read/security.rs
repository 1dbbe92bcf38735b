//! `simpleAuthenticationPlugin` and `authorizationPlugin`.

use refmq_terms::config::{Access, Authentication, Authorization, Password, User};

use super::destinations;
use crate::element::{Element, Mark};

pub(super) fn read(broker: &Element) -> (Option<Authentication>, Option<Authorization>) {
    let authentication = broker.one("plugins", "simpleAuthenticationPlugin").map(authentication);
    let authorization = broker.one("plugins", "authorizationPlugin").map(|plugin| {
        if authentication.is_none() {
            plugin.mark.set(Mark::Refused("needs a `<simpleAuthenticationPlugin>` in refmq"));
        }
        plugin.one("map", "authorizationMap").map(authorization).unwrap_or_default()
    });
    (authentication, authorization)
}

fn authentication(plugin: &Element) -> Authentication {
    let group = plugin.string("anonymousGroup").unwrap_or_else(|| "anonymous".into());
    Authentication {
        users: plugin.all("users", "authenticationUser").filter_map(user).collect(),
        anonymous_group: (plugin.flag("anonymousAccessAllowed") == Some(true)).then_some(group),
    }
}

fn user(element: &Element) -> Option<User> {
    if !element.sets("username") || !element.sets("password") {
        element.mark.set(Mark::Refused("needs a `username` and a `password`"));
    }
    let (name, password) = (element.string("username"), element.string("password"));
    if password.as_ref().is_some_and(|text| text.starts_with("ENC(")) {
        element.mark("password", Mark::Refused("is encrypted, and refmq cannot decrypt it"));
    }
    let groups = groups(element, "groups");
    Some(User { name: name?, password: Password::new(password?), groups })
}

fn authorization(map: &Element) -> Authorization {
    const TEMPORARY: &str = "tempDestinationAuthorizationEntry";
    let entries = map.all("authorizationEntries", "authorizationEntry").flat_map(|entry| {
        let access = access(entry);
        destinations::patterns(entry).into_iter().map(move |pattern| (pattern, access.clone()))
    });
    Authorization {
        entries: entries.collect(),
        default: map.one("defaultEntry", "authorizationEntry").map(access).unwrap_or_default(),
        temporary: map.one(TEMPORARY, TEMPORARY).map(access),
    }
}

fn access(entry: &Element) -> Access {
    let [read, write, admin] = ["read", "write", "admin"].map(|right| groups(entry, right));
    Access { read, write, admin }
}

fn groups(element: &Element, attribute: &str) -> Vec<String> {
    let list = element.string(attribute).unwrap_or_default();
    list.split(',').map(str::trim).filter(|group| !group.is_empty()).map(str::to_owned).collect()
}
