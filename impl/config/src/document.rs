//! From bytes to a validated tree: the steps that `check` and `load` share.

use crate::element::{Element, Namespace};
use crate::finding::Draft;
use crate::placeholders::Placeholders;
use crate::{Level, Options, Rule, Source, syntax, validate};

pub(crate) struct Document {
    /// The text as it was written, which spans refer to.
    pub text: String,
    /// `None` if the text could not be made into a tree.
    pub root: Option<Element>,
    pub drafts: Vec<Draft>,
}

impl Document {
    pub fn read(source: &Source, options: &Options) -> Self {
        let (mut text, mut drafts) = (String::new(), Vec::new());
        let mut root = match source.decode(&mut text).and_then(|()| tree(&text, &mut drafts)) {
            Ok(root) => root,
            Err(draft) => {
                drafts.push(draft);
                None
            }
        };
        if let Some(root) = &mut root {
            let placeholders = Placeholders::new(root, &source.path, options, &mut drafts);
            resolve(root, &placeholders, &mut drafts);
            validate::validate(root, &mut drafts);
            if brokers(root).is_empty() {
                drafts.push(no_broker(root));
            }
        }
        Self { text, root, drafts }
    }
}

fn tree(text: &str, drafts: &mut Vec<Draft>) -> Result<Option<Element>, Draft> {
    let mut mended = text.to_owned();
    syntax::mend(&mut mended, drafts);
    let document = syntax::parse(&mended).ok();
    document.map(|document| Element::new(document.root_element(), 1)).transpose()
}

/// Only the placeholders in ActiveMQ's own beans matter.
fn resolve(element: &mut Element, placeholders: &Placeholders<'_>, drafts: &mut Vec<Draft>) {
    if element.namespace != Namespace::Foreign {
        return placeholders.resolve(element, &mut |draft| drafts.push(draft));
    }
    for child in &mut element.children {
        resolve(child, placeholders, drafts);
    }
}

pub(crate) fn brokers(element: &Element) -> Vec<&Element> {
    if element.is("broker") || element.is("brokerService") {
        return vec![element];
    }
    element.children.iter().flat_map(brokers).collect()
}

fn no_broker(root: &Element) -> Draft {
    let elsewhere = root.descendants().any(|element| {
        let class = element.written("class");
        validate::may_define_beans(element)
            || class.ends_with("BrokerService")
            || class.ends_with("BrokerFactoryBean")
    });
    let foreign = root.descendants().find(|element| element.name == "broker");
    let (span, fix) = match foreign {
        Some(broker) => (&broker.span, r#"add xmlns="http://activemq.apache.org/schema/core""#),
        None => (&root.span, "give the file of ActiveMQ Classic that holds the `<broker>` element"),
    };
    Rule::NoBroker
        .at(span, "there is no `<broker>` in ActiveMQ's namespace")
        .fix(fix)
        .lowered(Level::Undecided, elsewhere && foreign.is_none())
}
