//! The tree of a file, which remembers what has been read from it.
//!
//! Asking for a setting marks it. Whatever stays unmarked is something that refmq does not obey,
//! so no setting can be overlooked.

use std::{cell::Cell, time::Duration};

use roxmltree::Node;

use crate::finding::{Draft, Span};
use crate::{DEPTH_MAX, Rule, values};

const CORE: &str = "http://activemq.apache.org/schema/core";
const BEFORE_5_1: &str = "http://activemq.org/config/1.0";
/// Spring's elements, which files often leave in the namespace around them.
const SPRING: [&str; 10] =
    ["beans", "bean", "import", "property", "ref", "value", "list", "set", "props", "prop"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Namespace {
    /// ActiveMQ's, whose names are all known.
    Core,
    /// ActiveMQ's before 5.1, or none. Nothing says which names are valid.
    Loose,
    /// Spring's, or any other.
    Foreign,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    Unread,
    Obeyed,
    /// Harmless here, with everything in it.
    Ignored,
    /// Reported in some other way, with everything in it.
    Skipped,
    /// Understood, and impossible for this reason.
    Refused(&'static str),
}

pub(crate) struct Element {
    pub name: String,
    pub namespace: Namespace,
    /// The name in the opening tag.
    pub span: Span,
    pub attributes: Vec<Attribute>,
    pub children: Vec<Element>,
    /// Each run of text that is not blank.
    pub text: Vec<(Span, String)>,
    pub mark: Cell<Mark>,
}

pub(crate) struct Attribute {
    pub name: String,
    /// The name and the value.
    pub span: Span,
    /// The value, with placeholders replaced if it is [`Kind::Literal`].
    pub text: String,
    pub kind: Kind,
    pub mark: Cell<Mark>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Literal,
    /// A placeholder's default, which a property file that could not be read may replace.
    Assumed,
    /// `#id`, whose text is the id.
    Reference,
    /// It holds a placeholder with no value, or an expression.
    Unknown,
}

impl Attribute {
    pub fn value(&self) -> Option<&str> {
        matches!(self.kind, Kind::Literal | Kind::Assumed).then_some(&self.text)
    }
}

impl Element {
    pub fn new(node: Node<'_, '_>, depth: usize) -> Result<Self, Draft> {
        let name = node.tag_name().name();
        let start = node.range().start + 1;
        let tag = &node.document().input_text()[start..];
        let span = start..start + tag.find([' ', '\t', '\r', '\n', '/', '>']).unwrap_or(0);
        if depth > DEPTH_MAX {
            let message = format!("elements are nested more than {DEPTH_MAX} deep");
            return Err(Rule::TooDeep.at(&span, message).fix("flatten the file"));
        }
        let namespace = match node.tag_name().namespace() {
            _ if SPRING.contains(&name) => Namespace::Foreign,
            Some(CORE) => Namespace::Core,
            Some(BEFORE_5_1 | "") | None => Namespace::Loose,
            Some(_) => Namespace::Foreign,
        };
        let attributes = node
            .attributes()
            .filter(|it| it.namespace() != Some("http://www.w3.org/2001/XMLSchema-instance"))
            .map(|attribute| Attribute {
                name: match attribute.namespace().and_then(|uri| node.lookup_prefix(uri)) {
                    Some(prefix) => format!("{prefix}:{}", attribute.name()),
                    None => attribute.name().to_owned(),
                },
                span: attribute.range(),
                text: attribute.value().to_owned(),
                kind: Kind::Literal,
                mark: Mark::Unread.into(),
            });
        let text = node.children().filter(Node::is_text).filter_map(|run| {
            let text = run.text()?.trim_ascii();
            let written = &node.document().input_text()[run.range()];
            let start = run.range().end - written.trim_ascii_start().len();
            let span = start..start + written.trim_ascii().len();
            (!text.is_empty()).then(|| (span, text.to_owned()))
        });
        let children = node.children().filter(Node::is_element);
        Ok(Self {
            name: name.to_owned(),
            namespace,
            span,
            attributes: attributes.collect(),
            children: children.map(|it| Self::new(it, depth + 1)).collect::<Result<_, _>>()?,
            text: text.collect(),
            mark: Mark::Unread.into(),
        })
    }

    /// Whether this is ActiveMQ's element of that name.
    pub fn is(&self, name: &str) -> bool {
        self.name == name && self.namespace != Namespace::Foreign
    }

    /// This element and all those inside it, in the order of the file.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let next = stack.pop()?;
            stack.extend(next.children.iter().rev());
            Some(next)
        })
    }

    /// An attribute, left unmarked.
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    /// The text of an attribute whatever its kind, left unmarked; empty if there is none.
    pub fn written(&self, name: &str) -> &str {
        self.attribute(name).map_or("", |attribute| &attribute.text)
    }

    /// The place of an attribute or a property, or else of the element.
    pub fn span_of(&self, name: &str) -> &Span {
        let attribute = self.attribute(name).map(|attribute| &attribute.span);
        attribute.or(self.property(name).map(|property| &property.span)).unwrap_or(&self.span)
    }

    /// Whether this is set, as an attribute or as a property.
    pub fn sets(&self, name: &str) -> bool {
        self.attribute(name).is_some() || self.property(name).is_some()
    }

    /// Whether this is set to something that the file does not reveal.
    pub fn hides(&self, name: &str) -> bool {
        let hidden = |it: &Attribute| it.value().is_none_or(values::is_template);
        let by_spring = |it: &Self| it.name == "property" && it.written("name") == name;
        self.attribute(name).is_some_and(hidden) || self.children.iter().any(by_spring)
    }

    pub fn obeyed(&self) -> &Self {
        if self.mark.get() == Mark::Unread {
            self.mark.set(Mark::Obeyed);
        }
        self
    }

    /// Marks an attribute, if it is there.
    pub fn mark(&self, name: &str, mark: Mark) {
        if let Some(attribute) = self.attribute(name) {
            attribute.mark.set(mark);
        }
    }

    /// The value of an attribute. One that `parse` rejects is marked as refused.
    pub fn get<'a, T>(&'a self, name: &str, parse: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let attribute = self.attribute(name)?;
        let value = attribute.value().and_then(parse);
        attribute.mark.set(Mark::Refused(match (attribute.kind, &value) {
            (Kind::Literal, Some(_)) => {
                attribute.mark.set(Mark::Obeyed);
                return value;
            }
            (Kind::Literal, None) => "has a value that refmq cannot use",
            (Kind::Assumed, _) => "may be set by a property file that could not be read",
            (Kind::Reference, _) => "refers to a bean, which refmq does not follow",
            (Kind::Unknown, _) => "has no known value",
        }));
        value
    }

    pub fn string(&self, name: &str) -> Option<String> {
        self.get(name, |text| Some(text.to_owned()))
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.get(name, values::flag)
    }

    pub fn count(&self, name: &str) -> Option<u32> {
        self.get(name, |text| values::integer(text)?.try_into().ok())
    }

    pub fn factor(&self, name: &str) -> Option<f64> {
        self.get(name, |text| text.trim().parse().ok().filter(|factor: &f64| factor.is_finite()))
    }

    /// A limit in bytes, where 0 is none.
    pub fn limit(&self, name: &str) -> Option<u64> {
        self.get(name, values::size).filter(|&bytes| bytes > 0)
    }

    /// Milliseconds. Less than none is none, and more than a century is a century.
    pub fn millis(&self, name: &str) -> Option<Duration> {
        let millis = self.get(name, values::integer)?.clamp(0, 100 * 365 * 86_400_000);
        Some(Duration::from_millis(millis.unsigned_abs()))
    }

    /// Milliseconds, where none turns something off.
    pub fn period(&self, name: &str) -> Option<Duration> {
        self.millis(name).filter(|period| !period.is_zero())
    }

    /// A property element, left unmarked. Of several with one name, the last counts.
    pub fn property(&self, name: &str) -> Option<&Self> {
        self.children.iter().rfind(|child| child.is(name))
    }

    /// ActiveMQ's beans in a property, left unmarked.
    pub fn beans(&self, property: &str) -> impl Iterator<Item = &Self> + use<'_> {
        let beans = self.property(property).into_iter().flat_map(|property| &property.children);
        beans.filter(|bean| bean.namespace != Namespace::Foreign)
    }

    /// The beans of this name in a property, each marked as it is taken.
    pub fn all<'a>(
        &'a self,
        property: &str,
        name: &'a str,
    ) -> impl Iterator<Item = &'a Self> + use<'a> {
        self.beans(property).filter(move |bean| bean.name == name).map(Self::obeyed)
    }

    /// The first bean of this name in a property, marked.
    pub fn one<'a>(&'a self, property: &str, name: &'a str) -> Option<&'a Self> {
        self.all(property, name).next()
    }

    /// What `read` makes of the first bean in a property that it knows, which is marked.
    pub fn choice<'a, T>(
        &'a self,
        property: &str,
        read: impl Fn(&'a Self) -> Option<T>,
    ) -> Option<T> {
        self.beans(property).find_map(|bean| read(bean).inspect(|_| _ = bean.obeyed()))
    }
}
