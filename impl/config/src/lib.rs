//! Reads `activemq.xml`.
//!
//! [`check`] says what is wrong with a file as ActiveMQ would run it. [`load`] gives the settings
//! for refmq to run, and refuses any setting that it neither obeys nor knows to be harmless.
//!
//! Neither opens a connection or expands an entity, and no password reaches a [`Finding`].
//!
//! ```
//! use refmq_config::{Options, Source, check};
//!
//! let xml = r#"<broker xmlns="http://activemq.apache.org/schema/core" persistant="false"/>"#;
//! let report = check(&[Source::new("activemq.xml", xml)], &Options::default());
//! assert_eq!(report.violations[0].fix, "write `persistent`");
//! ```

mod check;
mod document;
mod element;
mod excerpt;
mod finding;
mod placeholders;
mod read;
mod rule;
mod serve;
mod source;
mod support;
mod syntax;
mod validate;
mod values;
mod vocabulary;

use std::{collections::BTreeMap, env, path::PathBuf};

pub use check::{Report, Verdict, check};
pub use excerpt::Excerpt;
pub use finding::{Finding, Level, Place, Related};
pub use rule::Rule;
pub use serve::{Refusal, Settings, Unspoken, load};
pub use source::Source;

/// The largest configuration or property file.
pub const FILE_SIZE_MAX_BYTES: usize = 2 << 20;
/// The deepest nesting of elements.
pub const DEPTH_MAX: usize = 64;
/// The most findings reported for one file. The gravest are kept.
pub const FINDINGS_MAX: usize = 200;

/// Where the values of `${...}` placeholders come from. The default reads nothing but the file.
#[derive(Clone, Default)]
pub struct Options {
    /// The value of `${activemq.data}`, and the default `dataDirectory`; else `activemq-data`.
    pub data: Option<PathBuf>,
    /// Environment variables.
    pub environment: BTreeMap<String, String>,
    /// Whether to read the property files that the configuration names.
    pub property_files: bool,
}

impl Options {
    /// With this process's environment, and with property files.
    pub fn of_process(data: Option<PathBuf>) -> Self {
        let environment = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        Self { data, environment, property_files: true }
    }

    fn data(&self) -> PathBuf {
        self.data.clone().unwrap_or_else(|| "activemq-data".into())
    }
}
