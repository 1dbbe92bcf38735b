//! `${name}` and `${name:default}`, from property files and the environment.

use std::{
    collections::BTreeMap,
    io,
    path::{self, Path},
};

use crate::element::{Element, Kind, Mark};
use crate::finding::{Draft, Span};
use crate::{Options, Rule, Source};

/// The most placeholders that one value may expand, which also ends a circular definition.
const EXPANSIONS_MAX: usize = 64;
const VALUE_SIZE_MAX_BYTES: usize = 16 << 10;
const PROPERTY_FILES_MAX: usize = 32;

pub(crate) struct Placeholders<'a> {
    options: &'a Options,
    directory: &'a Path,
    properties: BTreeMap<String, String>,
    /// What ActiveMQ's start script defines.
    system: BTreeMap<&'static str, String>,
    environment_first: bool,
    files_read: usize,
    /// Whether a property file could not be read.
    incomplete: bool,
}

#[derive(Default)]
struct Expansion {
    count: usize,
    used_default: bool,
}

impl<'a> Placeholders<'a> {
    /// Gathers what the placeholder configurers under `root` define.
    pub fn new(
        root: &Element,
        path: &'a Path,
        options: &'a Options,
        drafts: &mut Vec<Draft>,
    ) -> Self {
        let absolute = path::absolute(path).unwrap_or_default();
        let above = |levels| absolute.ancestors().nth(levels).unwrap_or(Path::new("/")).display();
        let system = [
            ("activemq.conf", above(1).to_string()),
            ("activemq.base", above(2).to_string()),
            ("activemq.home", above(2).to_string()),
        ];
        let mut placeholders = Self {
            options,
            directory: path.parent().unwrap_or(path),
            properties: BTreeMap::new(),
            system: system.into(),
            environment_first: false,
            files_read: 0,
            incomplete: false,
        };
        for element in &root.children {
            placeholders.configure(element, drafts);
        }
        placeholders
    }

    fn configure(&mut self, configurer: &Element, drafts: &mut Vec<Draft>) {
        let class = configurer.written("class");
        if configurer.name == "property-placeholder" {
            self.environment_first = configurer.written("local-override") != "true";
            self.read_files(configurer.written("location"), configurer.span_of("location"), drafts);
        } else if class.ends_with("PlaceholderConfigurer") {
            self.environment_first = class.contains("PropertySources");
        } else {
            return;
        }
        let plain = |name: &str| {
            ["id", "class", "location", "local-override", "order", "lazy-init"].contains(&name)
                || name.starts_with("ignore-")
        };
        let mut understood = (class.is_empty() || class.starts_with("org.springframework."))
            && configurer.attributes.iter().all(|attribute| plain(&attribute.name));
        let mut inline = Vec::new();
        for property in &configurer.children {
            match property.written("name") {
                "location" | "locations" => {
                    for element in property.descendants() {
                        self.read_files(element.written("value"), &element.span, drafts);
                        for (_, list) in &element.text {
                            self.read_files(list, &element.span, drafts);
                        }
                    }
                }
                "properties" if property.children.iter().any(|child| child.name == "props") => {
                    inline.extend(property.descendants().filter(|it| it.name == "prop"));
                }
                "systemPropertiesModeName" => {
                    self.environment_first = property.written("value").ends_with("OVERRIDE");
                }
                "ignoreResourceNotFound" | "ignoreUnresolvablePlaceholders" | "order" => {}
                "searchSystemEnvironment" if property.written("value") == "true" => {}
                _ => understood = false,
            }
        }
        for prop in inline {
            let value = prop.text.first().map_or("", |(_, text)| text);
            self.properties.entry(prop.written("key").to_owned()).or_insert(value.to_owned());
        }
        let refused = Mark::Refused("finds or decrypts values in a way that refmq does not");
        configurer.mark.set(if understood { Mark::Skipped } else { refused });
    }

    fn read_files(&mut self, list: &str, span: &Span, drafts: &mut Vec<Draft>) {
        for location in list.split(',').map(str::trim).filter(|location| !location.is_empty()) {
            if let Err(cause) = self.read_file(location) {
                self.incomplete = true;
                let name = location.rsplit('/').next().and_then(|name| name.split('?').next());
                let name = name.filter(|name| name.ends_with(".properties")).unwrap_or("this file");
                drafts.push(
                    Rule::PropertyFile
                        .at(span, format!("cannot read {name}: {cause}"))
                        .fix("put it there; `${activemq.conf}` is this file's directory"),
                );
            }
        }
    }

    fn read_file(&mut self, location: &str) -> io::Result<()> {
        let location =
            self.expand(location, &mut Expansion::default()).map_err(io::Error::other)?;
        let local = ["file://", "file:", "classpath:/", "classpath:", "classpath*:"]
            .iter()
            .find_map(|scheme| location.strip_prefix(scheme));
        let path = self.directory.join(local.unwrap_or(&location));
        self.files_read += 1;
        let obstacle = if !self.options.property_files {
            "property files are turned off".to_owned()
        } else if self.files_read > PROPERTY_FILES_MAX {
            format!("at most {PROPERTY_FILES_MAX} property files are read")
        } else if local.is_none() && location.contains("://") {
            "refmq opens no connection".to_owned()
        } else if !path.metadata()?.is_file() {
            "it is not a regular file".to_owned()
        } else {
            let properties = java_properties::read(&Source::open(&path)?.bytes[..]);
            // The library's own message quotes the line.
            self.properties.extend(properties.map_err(|error| {
                io::Error::other(format!("line {} is malformed", error.line_number().unwrap_or(1)))
            })?);
            return Ok(());
        };
        Err(io::Error::other(obstacle))
    }

    /// Gives each attribute in and under `element` its value and its kind.
    pub fn resolve(&self, element: &mut Element, report: &mut impl FnMut(Draft)) {
        for attribute in &mut element.attributes {
            let mut expansion = Expansion::default();
            if let Some(id) = attribute.text.strip_prefix('#').filter(|id| !id.starts_with('{')) {
                // `##` is how a value starts with `#`.
                attribute.kind = if id.starts_with('#') { Kind::Literal } else { Kind::Reference };
                attribute.text.remove(0);
            }
            match self.expand(&attribute.text, &mut expansion) {
                Ok(text) => {
                    attribute.text = text;
                    if expansion.used_default && self.incomplete {
                        attribute.kind = Kind::Assumed;
                    }
                }
                Err(cause) => {
                    attribute.kind = Kind::Unknown;
                    let fix = "give it a value: plainly, in the environment, or in a property file";
                    report(Rule::Unresolved.at(&attribute.span, cause).fix(fix));
                }
            }
        }
        for child in &mut element.children {
            self.resolve(child, report);
        }
    }

    fn expand(&self, mut text: &str, expansion: &mut Expansion) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, inner, after)) = first_placeholder(text) {
            expansion.count += 1;
            if expansion.count > EXPANSIONS_MAX {
                return Err(format!("this expands more than {EXPANSIONS_MAX} placeholders"));
            }
            let (name, default) = match inner.split_once(':') {
                Some((name, default)) if !name.contains("${") => (name, Some(default)),
                _ => (inner, None),
            };
            let value = self.lookup(&self.expand(name, expansion)?);
            expansion.used_default |= value.is_none();
            let value = value.as_deref().or(default);
            let value = value.ok_or_else(|| format!("`${{{name}}}` has no value"))?;
            expanded = expanded + before + &self.expand(value, expansion)?;
            if expanded.len() > VALUE_SIZE_MAX_BYTES {
                return Err(format!("this expands to more than {VALUE_SIZE_MAX_BYTES} bytes"));
            }
            text = after;
        }
        expanded += text;
        if expanded.split_once("#{").is_some_and(|(_, rest)| rest.contains('}')) {
            return Err("refmq does not evaluate a Spring expression".into());
        }
        Ok(expanded)
    }

    fn lookup(&self, name: &str) -> Option<String> {
        let is_data = name == "activemq.data";
        let data = || self.options.data().display().to_string();
        if is_data && self.options.data.is_some() {
            return Some(data());
        }
        let variable = self.options.environment.get(name).or(self.system.get(name));
        let property = self.properties.get(name);
        let value =
            if self.environment_first { variable.or(property) } else { property.or(variable) };
        value.cloned().or_else(|| is_data.then(data))
    }
}

/// The text before, inside and after the first `${...}`.
fn first_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let mut depth = 1;
    let end = rest.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    })?;
    Some((before, &rest[..end], &rest[end + 1..]))
}
