//! Holds a tree against ActiveMQ's vocabulary: names, nesting, values and references.

use std::collections::{BTreeMap, BTreeSet};

use refmq_selector::{Problem, Selector};

use crate::element::{Attribute, Element, Kind, Namespace};
use crate::finding::{Draft, Span};
use crate::vocabulary::{self, Bean, nearest};
use crate::{FINDINGS_MAX, Level, Rule, syntax, values};

/// What the schema leaves open and ActiveMQ does not: the beans that these lists may hold.
const LISTS: [(&str, &[&str]); 7] = [
    ("policyEntries", &["policyEntry"]),
    ("authorizationEntries", &["authorizationEntry", "tempDestinationAuthorizationEntry"]),
    ("redeliveryPolicyEntries", &["redeliveryPolicy"]),
    ("users", &["authenticationUser"]),
    ("transportConnectors", &["transportConnector"]),
    (
        "networkConnectors",
        &["networkConnector", "multicastNetworkConnector", "ldapNetworkConnector"],
    ),
    ("virtualDestinations", &["virtualTopic", "compositeQueue", "compositeTopic"]),
];

/// The ways to name the destination of an entry, in the order in which ActiveMQ applies them.
pub(crate) const DESTINATION: [&str; 5] =
    ["queue", "tempQueue", "tempTopic", "topic", "destination"];

pub(crate) fn validate(root: &Element, drafts: &mut Vec<Draft>) {
    let names = root.descendants().flat_map(|element| {
        let aliases = element.written("name").split([',', ';', ' ']);
        let aliases = aliases.filter(|_| element.name == "bean");
        aliases.chain([element.written("id"), element.written("alias")])
    });
    let ids = names.chain(["null"]).collect();
    let imports = root.descendants().any(may_define_beans);
    Validator { drafts, ids, imports }.bean(root);
}

/// Whether this brings in beans from elsewhere. The web console's file has none that matter.
pub(crate) fn may_define_beans(element: &Element) -> bool {
    let file = element.written("resource").rsplit(['/', ':']).next().unwrap_or_default();
    (element.name == "import" && !file.starts_with("jetty")) || element.name == "component-scan"
}

struct Validator<'a> {
    drafts: &'a mut Vec<Draft>,
    ids: BTreeSet<&'a str>,
    imports: bool,
}

impl Validator<'_> {
    fn bean(&mut self, element: &Element) {
        if element.namespace == Namespace::Foreign {
            if element.name == "beans" {
                self.text(element);
            }
            // With no namespace, nothing tells another library's element from a mistake.
            let beans = element.children.iter().filter(|child| {
                child.namespace != Namespace::Loose || vocabulary::bean(&child.name).is_some()
            });
            return beans.for_each(|child| self.bean(child));
        }
        let name = &element.name;
        let Some(bean) = vocabulary::bean(name) else {
            let guess = self.guess(name, vocabulary::beans().map(|(name, _)| name));
            return self.unknown(element, &element.span, format!("there is no `<{name}>`"), guess);
        };
        if let Some(last) = &bean.last {
            let message = format!("`<{name}>` was removed after ActiveMQ {last}");

            let is_store = name.contains("Persistence") || name.ends_with("DB");
            let fix = if is_store {
                "move to `<kahaDB>` before you upgrade"
            } else {
                "replace it before you upgrade"
            };
            self.drafts.push(Rule::Removed.at(&element.span, message).fix(fix));
        }
        self.text(element);
        for attribute in &element.attributes {
            self.attribute(element, bean, attribute);
        }
        let mut seen = BTreeMap::new();
        for child in &element.children {
            if child.namespace == Namespace::Foreign {
                if name == "broker" && bean.properties.has(&child.name) {
                    let message = format!("this `<{}>` is not in ActiveMQ's namespace", child.name);
                    self.misplaced(child, message, "give it the prefix that `<broker>` has".into());
                }
                self.bean(child);
            } else if !bean.properties.has(&child.name) {
                self.stranger(element, bean, child);
            } else {
                if let Some(earlier) = seen.insert(&child.name, &child.span) {
                    let message = format!("`<{}>` is given twice in `<{name}>`", child.name);
                    let repeated = Rule::Repeated.at(&child.span, message).fix("merge the two");
                    self.drafts.push(repeated.see(earlier, "this one is dropped"));
                }
                self.property(bean, &child.name, child);
            }
        }
    }

    /// A child of a bean that is none of its properties.
    fn stranger(&mut self, parent: &Element, bean: &Bean, child: &Element) {
        let name = child.name.as_str();
        let message = format!("`<{name}>` cannot go directly in `<{}>`", parent.name);
        let wrappers = bean.properties.iter().filter(|it| allowed(bean, it).contains(&name));
        let wrapper = wrappers.min_by_key(|&wrapper| wrapper == "defaultEntry");
        let owner = vocabulary::beans().find(|(_, other)| other.properties.has(name));
        let guess = self.guess(name, bean.properties.iter());
        let is_bean = vocabulary::bean(name).is_some();
        let fix = match (wrapper, owner) {
            (Some(wrapper), _) if is_bean => format!("put it inside `<{wrapper}>`"),
            _ if bean.attributes().any(|known| known == name) => "make it an attribute".to_owned(),
            (_, Some((owner, _))) => format!("put it inside `<{owner}>`"),
            _ if is_bean => "put it inside the element that takes it".to_owned(),
            _ => {
                let message = format!("`<{}>` has no `<{name}>`", parent.name);
                self.unknown(child, &child.span, message, guess);
                return guess.into_iter().for_each(|guess| self.property(bean, guess, child));
            }
        };
        self.misplaced(child, message, fix);
        if is_bean && owner.is_none() {
            self.bean(child);
        }
    }

    fn property(&mut self, owner: &Bean, name: &str, property: &Element) {
        self.text(property);
        let allowed = allowed(owner, name);
        // A property has no attributes, so these were meant for a bean inside it.
        if let Some(attribute) = property.attributes.iter().find(|it| !it.name.contains(':')) {
            let inner = if let [only] = allowed[..] {
                format!("a `<{only}>`")
            } else {
                "the element".into()
            };
            let message =
                format!("this `<{name}>` only wraps another element, and takes no attribute");
            let fix = format!("move `{}` to {inner} inside it", attribute.name);
            let misplaced = Rule::Misplaced.at(&attribute.span, message).fix(fix);
            self.drafts
                .push(misplaced.lowered(Level::Warning, property.namespace == Namespace::Loose));
        }
        for child in &property.children {
            let inner = child.name.as_str();
            let ours = child.namespace != Namespace::Foreign;
            let known = vocabulary::bean(inner).is_some() || vocabulary::is_attribute(inner);
            if ours && known && !allowed.is_empty() && !allowed.contains(&inner) {
                let message = format!("`<{inner}>` cannot go directly in `<{name}>`");
                let fix = format!("`<{name}>` takes `<{}>`", allowed.join(">`, `<"));
                self.misplaced(child, message, fix);
            } else {
                self.bean(child);
            }
            self.drafts.extend(incomplete(name, child));
        }
    }

    fn attribute(&mut self, element: &Element, bean: &Bean, attribute: &Attribute) {
        let Attribute { name, span, text, .. } = attribute;
        if name == "id" || name.contains(':') {
            return;
        }
        if !bean.attributes().any(|known| known == name) {
            let message = format!("`<{}>` has no attribute `{name}`", element.name);
            let guess = self.guess(name, bean.attributes());
            return self.unknown(element, span, message, guess);
        }
        if attribute.kind == Kind::Reference && !self.ids.contains(text.as_str()) {
            let message = format!("`{name}` refers to a bean that this file does not define");
            let fix = "define a bean with that id, or write `##` for a value that starts with `#`";
            let dangling = Rule::DanglingReference.at(span, message).fix(fix);
            self.drafts.push(dangling.lowered(Level::Warning, self.imports));
        }
        let Some(value) = attribute.value() else { return };
        let (expected, fix) = if bean.flags.has(name) && values::flag(value).is_none() {
            ("a boolean", "write `true` or `false`")
        } else if bean.integers.has(name) && values::integer(value).is_none() {
            ("a whole number", "write digits, with no unit")
        } else if bean.sizes.has(name) && values::size(value).is_none() {
            ("a size", "write a whole number, and then `kb`, `mb`, `gb` or nothing")
        } else if name == "uri"
            && element.is("transportConnector")
            && values::scheme(value).is_none()
        {
            ("a URI", "write one such as `tcp://0.0.0.0:61616`")
        } else {
            return self.drafts.extend(suspect_value(attribute));
        };
        self.drafts.push(if values::is_template(value) {
            let message = format!("`{name}` holds a template, not {expected}");
            Rule::Unresolved.at(span, message).fix("check the file that the template produces")
        } else {
            Rule::BadValue.at(span, format!("`{name}` is not {expected}")).fix(fix)
        });
    }

    fn text(&mut self, element: &Element) {
        for (span, text) in &element.text {
            let stray = match text.chars().next().and_then(syntax::lookalike) {
                Some((name, ' ')) => Rule::StrayText
                    .at(span, format!("there is {name} between elements"))
                    .fix("indent with plain spaces"),
                _ => Rule::StrayText
                    .at(span, format!("there is text in `<{}>`", element.name))
                    .fix("remove it, or put it in `<!-- -->`"),
            };
            let doubt = element.namespace == Namespace::Loose || values::is_template(text);
            self.drafts.push(stray.lowered(Level::Warning, doubt));
        }
    }

    fn misplaced(&mut self, element: &Element, message: String, fix: String) {
        let misplaced = Rule::Misplaced.at(&element.span, message).fix(fix);
        self.drafts.push(misplaced.lowered(Level::Warning, element.namespace == Namespace::Loose));
    }

    fn unknown(&mut self, element: &Element, span: &Span, message: String, guess: Option<&str>) {
        let remove = || "remove it: no ActiveMQ from 5.2 to 6.3 has it there".to_owned();
        let fix = guess.map_or_else(remove, |name| format!("write `{name}`"));
        let doubt = guess.is_none() && element.namespace == Namespace::Loose;
        self.drafts
            .push(Rule::UnknownName.at(span, message).fix(fix).lowered(Level::Warning, doubt));
    }

    /// Guessing is slow, and stops once there are far more findings than will be shown.
    fn guess<'n>(&self, name: &str, names: impl Iterator<Item = &'n str>) -> Option<&'n str> {
        (self.drafts.len() < 10 * FINDINGS_MAX).then(|| nearest(name, names))?
    }
}

/// The beans that a property may hold. None stands for any.
fn allowed<'a>(owner: &'a Bean, property: &str) -> Vec<&'a str> {
    match LISTS.iter().find(|(list, _)| *list == property) {
        Some((_, beans)) => beans.to_vec(),
        None => owner.holds.get(property).iter().flat_map(|names| names.iter()).collect(),
    }
}

/// A bean in the list `property` that lacks what it cannot start without.
fn incomplete(property: &str, bean: &Element) -> Option<Draft> {
    let (needs, what, fix): (&[&str], _, _) = match (property, bean.name.as_str()) {
        ("policyEntries", "policyEntry")
        | ("authorizationEntries", "authorizationEntry")
        | ("redeliveryPolicyEntries", "redeliveryPolicy") => (
            &DESTINATION,
            "destination",
            r#"add queue=">" or topic=">", or make it the `<defaultEntry>`"#,
        ),
        (_, "transportConnector") => (&["uri", "server"], "`uri`", r#"add uri="tcp://HOST:PORT""#),
        _ => return None,
    };
    // What is missing may be there under a misspelt name, or as a Spring property.
    let explained =
        bean.attributes.iter().any(|it| nearest(&it.name, needs.iter().copied()).is_some())
            || needs.iter().any(|name| bean.sets(name) || bean.hides(name));
    let message = format!("this `<{}>` has no {what}", bean.name);
    (!explained).then(|| Rule::Missing.at(&bean.span, message).fix(fix))
}

/// What is wrong with a value that has the right type.
fn suspect_value(Attribute { name, span, text, .. }: &Attribute) -> Option<Draft> {
    if name.ends_with("FileLength") && values::size(text)? > i32::MAX as u64 {
        let message = format!("`{name}` is 2 gb or more");
        return Some(Rule::SizeWraps.at(span, message).fix("use a smaller size, such as `32 mb`"));
    }
    let error = (name == "selector").then(|| Selector::parse(text).err())??;
    // ActiveMQ also has comments, joins strings, and takes any expression before LIKE or IS.
    let doubt = matches!(error.problem, Problem::Extension | Problem::TooDeep | Problem::TooLong)
        || ["--", "/*", "+", "("].iter().any(|wider| text.contains(wider))
        || values::is_template(text);
    let bad = Rule::BadValue.at(span, error.to_string()).fix("correct the selector");
    Some(bad.lowered(Level::Warning, doubt))
}
