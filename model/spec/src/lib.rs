//! The stateright model of a JMS broker.
