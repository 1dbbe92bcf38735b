//! Temporary destinations: anyone may send to one, and only its connection may consume from it.
//!
//! They end with that connection, no wildcard matches them, and nothing in them is stored.

use refmq_terms::{ConnectionId, config::Right};

use crate::{Address, AddressBuf, Core, Refusal, limits::within};

impl Core {
    pub(crate) fn create_temporary(
        &mut self,
        id: ConnectionId,
        new: AddressBuf,
    ) -> Result<(), Refusal> {
        let address = new.get();
        self.check_name(address)?;
        if !address.is_temporary()
            || address.is_list()
            || Address::Queue(address.name()).is_wildcard()
        {
            return Err(Refusal::InvalidDestination(
                new,
                "is not the name of one temporary destination",
            ));
        } else if self.temporaries.contains_key(&new) {
            return self.check_owner(id, address);
        }
        self.authorize(id, Right::Admin, address)?;
        within!(
            self.settings.limits,
            temporaries_max,
            self.connections[&id].temporaries.len() + 1
        )?;
        self.connection_mut(id).temporaries.insert(new.clone());
        self.temporaries.insert(new, id);
        Ok(())
    }

    pub(crate) fn owner(&self, address: Address<'_>) -> Result<ConnectionId, Refusal> {
        let address = AddressBuf::from(address);
        self.temporaries.get(&address).copied().ok_or(Refusal::UnknownDestination(address))
    }

    pub(crate) fn check_owner(
        &self,
        id: ConnectionId,
        address: Address<'_>,
    ) -> Result<(), Refusal> {
        if self.owner(address)? == id {
            Ok(())
        } else {
            Err(Refusal::ForeignTemporary(address.into()))
        }
    }

    pub(crate) fn delete_temporary(
        &mut self,
        id: ConnectionId,
        address: &AddressBuf,
    ) -> Result<(), Refusal> {
        self.check_owner(id, address.get())?;
        let keys = self.backlogs.fed_by(address.get());
        if keys.iter().any(|&key| self.backlogs[key].is_in_use()) {
            return Err(Refusal::DestinationInUse(address.clone()));
        }
        keys.into_iter().for_each(|key| self.delete_backlog(key));
        self.connection_mut(id).temporaries.remove(address);
        self.temporaries.remove(address);
        Ok(())
    }
}
