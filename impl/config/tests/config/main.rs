//! Reading and judging configuration files.

mod findings;
mod input;
mod placeholders;
mod settings;

use refmq_config::{Finding, Options, Refusal, Settings, Source};

const ORDERS: &str = include_str!("../../../../specs/configs/orders.xml");

/// Short names for the wrappers that most cases need.
const WRAPPERS: [(&str, &[&str]); 7] = [
    ("POLICIES", &["destinationPolicy", "policyMap", "policyEntries"]),
    ("USAGE", &["systemUsage", "systemUsage"]),
    ("STORE", &["persistenceAdapter"]),
    ("CONNECTORS", &["transportConnectors"]),
    ("USERS", &["simpleAuthenticationPlugin", "users"]),
    ("RIGHTS", &["authorizationPlugin", "map", "authorizationMap", "authorizationEntries"]),
    (
        "VIRTUAL",
        &["destinationInterceptors", "virtualDestinationInterceptor", "virtualDestinations"],
    ),
];

/// Spells out the [`WRAPPERS`], and gives each `<broker>` its namespace.
fn xml(short: &str) -> String {
    let mut text =
        short.replace("<broker", r#"<broker xmlns="http://activemq.apache.org/schema/core""#);
    for (name, elements) in WRAPPERS {
        let open: String = elements.iter().map(|element| format!("<{element}>")).collect();
        let close: String = elements.iter().rev().map(|element| format!("</{element}>")).collect();
        text = text.replace(&format!("<{name}>"), &open).replace(&format!("</{name}>"), &close);
    }
    text
}

fn check(text: impl Into<Vec<u8>>) -> Vec<Finding> {
    let report = refmq_config::check(&[Source::new("a.xml", text)], &Options::default());
    report.findings().cloned().collect()
}

fn load(text: &str) -> Result<Settings, Refusal> {
    refmq_config::load(&Source::new("a.xml", text), &Options::default())
}

fn describe(Finding { level, rule, message, fix, place, related, .. }: &Finding) -> String {
    let other = related.iter().map(|it| format!(" and `{}`", it.place.excerpt.marked));
    let at = format!(
        "{}:{} `{}`{}",
        place.line,
        place.column,
        place.excerpt.marked,
        other.collect::<String>()
    );
    format!("{level:?} {rule} at {at}\n    {message}\n    fix: {fix}\n")
}
