//! Scenario files.

mod bounds;

use std::path::Path;

use refmq_terms::scenario::{Scenario, VERSION};
use serde::{Deserialize, Serialize};

use crate::{Error, text_file};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: u32,
    scenario: Vec<Scenario>,
}

/// The scenarios that refmq ships.
pub fn written() -> Vec<Scenario> {
    let files = refmq_specs::SCENARIOS.iter();
    files.flat_map(|text| parse("specs", text).expect("shipped scenarios are valid")).collect()
}

/// The scenarios in a file.
///
/// # Errors
/// If it cannot be read, or as for [`parse`].
pub fn load(path: &Path) -> Result<Vec<Scenario>, Error> {
    let name = path.display().to_string();
    match text_file::read(path) {
        Ok(text) => parse(&name, &text),
        Err(error) => Err(Error::File { name, problem: error.to_string() }),
    }
}

/// The scenarios in the text of a file with this name.
///
/// # Errors
/// If it is not a scenario file of this version, asks for too much, or would let a run touch
/// destinations not its own.
pub fn parse(name: &str, text: &str) -> Result<Vec<Scenario>, Error> {
    let fault = |problem| Error::File { name: name.to_owned(), problem };
    match toml::from_str(text).map_err(|error| fault(error.to_string()))? {
        File { version: VERSION, scenario } => {
            bounds::check(&scenario).map(|()| scenario).map_err(fault)
        }
        File { version, .. } => Err(fault(format!("version {version} is not version {VERSION}"))),
    }
}

/// The text of a file that holds this scenario.
pub fn to_text(scenario: &Scenario) -> String {
    let file = File { version: VERSION, scenario: vec![scenario.clone()] };
    toml::to_string(&file).expect("TOML can hold any scenario")
}
