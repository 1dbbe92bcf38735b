//! How STOMP spells destinations.
//!
//! `/temp-queue/x` is the connection's own, and is created when it is first named. The core knows
//! it by a name that no other connection has, which the others see after `/remote-temp-queue/`.

use refmq_core::{Address, AddressBuf};
use refmq_wire::stomp::FrameWriter;

use super::Fault;

/// A destination from a header.
pub(super) enum Named<'a> {
    Plain(Address<'a>),
    Built(AddressBuf),
}

impl Named<'_> {
    pub(super) fn get(&self) -> Address<'_> {
        match self {
            Self::Plain(address) => *address,
            Self::Built(address) => address.get(),
        }
    }
}

/// One connection's names for destinations.
#[derive(Default)]
pub(super) struct Addresses {
    /// What the names of its temporary destinations start with.
    pub(super) own_prefix: String,
    /// Those that the present frame names.
    pub(super) own_named: Vec<AddressBuf>,
}

impl Addresses {
    pub(super) fn read<'a>(
        &mut self,
        header: &'static str,
        text: &'a str,
    ) -> Result<Named<'a>, Fault> {
        if !text.bytes().any(|byte| matches!(byte, b',' | b'?')) {
            return self.read_one(header, text);
        } else if text.contains('?') {
            return Err(Fault::unsupported("destination options", text));
        }
        let members = text.split(',').map(|one| Ok(self.read_one(header, one)?.get().to_string()));
        let members = members.collect::<Result<Vec<_>, Fault>>()?;
        Ok(Named::Built(Address::Queue(&members.join(",")).into()))
    }

    fn read_one<'a>(&mut self, header: &'static str, text: &'a str) -> Result<Named<'a>, Fault> {
        let text = text.trim();
        let address = if let Some(name) = text.strip_prefix("/queue/") {
            Address::Queue(name)
        } else if let Some(name) = text.strip_prefix("/topic/") {
            Address::Topic(name)
        } else if let Some(name) = text.strip_prefix("/remote-temp-queue/") {
            Address::TemporaryQueue(name)
        } else if let Some(name) = text.strip_prefix("/remote-temp-topic/") {
            Address::TemporaryTopic(name)
        } else if let Some(name) = text.strip_prefix("/temp-queue/") {
            return self.read_own(header, name, |name| Address::TemporaryQueue(name));
        } else if let Some(name) = text.strip_prefix("/temp-topic/") {
            return self.read_own(header, name, |name| Address::TemporaryTopic(name));
        } else {
            Address::parse(text).unwrap_or(Address::Queue(text))
        };
        if address.name().is_empty() {
            return Err(Fault::invalid(header, "the name of a queue or a topic", text));
        }
        Ok(Named::Plain(address))
    }

    fn read_own(
        &mut self,
        header: &'static str,
        name: &str,
        make: fn(&str) -> Address<'_>,
    ) -> Result<Named<'static>, Fault> {
        if name.is_empty() {
            return Err(Fault::invalid(header, "the name of a temporary destination", name));
        }
        let own = AddressBuf::from(make(&format!("{}{name}", self.own_prefix)));
        self.own_named.push(own.clone());
        Ok(Named::Built(own))
    }

    pub(super) fn write<'a>(
        &self,
        frame: FrameWriter<'a>,
        header: &str,
        to: Address<'_>,
    ) -> FrameWriter<'a> {
        if !to.is_list() {
            return frame.joined(header, &self.spell(to));
        }
        let members: Vec<_> = to.members().map(|member| self.spell(member).concat()).collect();
        frame.header(header, &members.join(","))
    }

    fn spell<'a>(&self, address: Address<'a>) -> [&'a str; 2] {
        let temporary = |name: &'a str, own, remote| {
            name.strip_prefix(&self.own_prefix).map_or([remote, name], |name| [own, name])
        };
        match address {
            Address::Queue(name) => ["/queue/", name],
            Address::Topic(name) => ["/topic/", name],
            Address::TemporaryQueue(name) => temporary(name, "/temp-queue/", "/remote-temp-queue/"),
            Address::TemporaryTopic(name) => temporary(name, "/temp-topic/", "/remote-temp-topic/"),
        }
    }
}
