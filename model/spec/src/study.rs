//! Makes a stateright model of a small subject that has a transition function of its own.

use std::{
    fmt::{Debug, Display, Write},
    hash::Hash,
};

use stateright::{Model, Property};

use crate::Counterexample;

/// A scope, with the transition function and the properties of its subject.
pub trait Subject: Clone + Send + Sync + 'static {
    /// The broker and its clients.
    type State: Clone + Debug + Default + Eq + Hash + Send + Sync;
    /// What the properties remember of the path. The transition function never sees it.
    type Ledger: Clone + Debug + Default + Eq + Hash + Send + Sync;
    /// One step of the broker or of a client, which displays as a sentence.
    type Action: Copy + Debug + Display + PartialEq + Send + Sync;

    /// The properties. Each is checked in every scope.
    const INVARIANTS: &'static [Invariant<Self>];

    /// The scope's name.
    fn name(&self) -> &'static str;

    /// Every action that some state of the scope may allow.
    fn actions(&self) -> Vec<Self::Action>;

    /// The state after an action, or `None` if the action is not possible.
    fn step(&self, state: &Self::State, action: Self::Action) -> Option<Self::State>;

    /// The ledger after a step.
    fn audit(&self, before: &Point<Self>, _: Self::Action, _after: &Self::State) -> Self::Ledger {
        before.1.clone()
    }
}

/// A state with its ledger.
pub type Point<S> = (<S as Subject>::State, <S as Subject>::Ledger);

/// A transition function: the subject's own, or a variant of it.
pub type Step<S> =
    fn(&S, &<S as Subject>::State, <S as Subject>::Action) -> Option<<S as Subject>::State>;

/// What must hold in every state of a subject.
pub struct Invariant<S: Subject> {
    /// Its name.
    pub name: &'static str,
    /// What it says.
    pub statement: &'static str,
    /// The situation that puts it to the test, which is the name of its `sometimes` property.
    pub witness: &'static str,
    pub(crate) always: fn(&Study<S>, &Point<S>) -> bool,
    pub(crate) sometimes: fn(&Study<S>, &Point<S>) -> bool,
}

/// The stateright model of one scope of a subject.
#[derive(Clone)]
pub struct Study<S: Subject> {
    pub(crate) scope: S,
    pub(crate) step: Step<S>,
    actions: Vec<S::Action>,
}

impl<S: Subject> Study<S> {
    /// The model of this scope.
    pub fn new(scope: S) -> Self {
        Self::with_step(scope, S::step)
    }

    /// The model of this scope under another transition function.
    pub fn with_step(scope: S, step: Step<S>) -> Self {
        Self { actions: scope.actions(), scope, step }
    }

    /// Tells a counterexample as the property that fails and one numbered line for each action.
    pub fn story(&self, counterexample: &Counterexample<S::Action>) -> String {
        let known = S::INVARIANTS.iter().find(|it| it.name == counterexample.property);
        let statement = known.map(|it| it.statement);
        tell(counterexample.property, self.scope.name(), statement, &counterexample.path)
    }

    pub(crate) fn after(&self, state: &S::State, action: S::Action) -> Option<S::State> {
        (self.step)(&self.scope, state, action)
    }

    /// The first possible action of this kind.
    pub(crate) fn possible(
        &self,
        state: &S::State,
        is_wanted: impl Fn(S::Action) -> bool,
    ) -> Option<S::Action> {
        self.actions.iter().copied().find(|&it| is_wanted(it) && self.after(state, it).is_some())
    }
}

pub(crate) fn tell(
    property: &str,
    scope: &str,
    statement: Option<&str>,
    sentences: impl IntoIterator<Item: Display>,
) -> String {
    let mut story = format!("{property} fails in the scope {scope}.\n");
    if let Some(statement) = statement {
        _ = writeln!(story, "It says: {statement}");
    }
    for (number, sentence) in (1..).zip(sentences) {
        _ = writeln!(story, "{number:3}. {sentence}");
    }
    story
}

impl<S: Subject> Model for Study<S> {
    type State = Point<S>;
    type Action = S::Action;

    fn init_states(&self) -> Vec<Point<S>> {
        vec![Default::default()]
    }

    fn actions(&self, _: &Point<S>, actions: &mut Vec<S::Action>) {
        actions.extend(&self.actions);
    }

    fn next_state(&self, point: &Point<S>, action: S::Action) -> Option<Point<S>> {
        let state = self.after(&point.0, action)?;
        let ledger = self.scope.audit(point, action, &state);
        Some((state, ledger))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let pair = |it: &Invariant<S>| {
            [Property::always(it.name, it.always), Property::sometimes(it.witness, it.sometimes)]
        };
        S::INVARIANTS.iter().flat_map(pair).collect()
    }
}
