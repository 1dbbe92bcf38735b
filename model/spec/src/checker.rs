//! Searches any stateright model within budgets, and says whether the search was complete.
//!
//! stateright reports a search that was cut off as a pass, and overwrites a counterexample with
//! longer ones while another property is open. So it is given one property, which stands for all
//! those of the model, and no limits of its own.

use std::{
    fmt::Debug,
    hash::Hash,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use stateright::{Checker as _, Expectation, Model, Property};

/// The budgets of a search, which runs on one thread.
#[derive(Clone, Copy, Debug)]
pub struct Checker {
    /// How many states it may visit. This also bounds its memory.
    pub states_max: usize,
    /// How long it may take, with the search for a shortest counterexample.
    pub time_max: Option<Duration>,
    /// The one `always` property to check, instead of all.
    pub only: Option<&'static str>,
}

/// The result of a search.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report<A> {
    /// What it found.
    pub verdict: Verdict<A>,
    /// How many distinct states it checked.
    pub states: usize,
    /// The `sometimes` properties that held in one of them.
    pub witnessed: Vec<&'static str>,
}

/// What a search found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict<A> {
    /// The properties hold in every reachable state.
    Holds,
    /// A property fails.
    Fails(Counterexample<A>),
    /// A budget ran out first, so nothing is proved.
    Incomplete,
}

/// A path to a state in which a property fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample<A> {
    /// The property's name.
    pub property: &'static str,
    /// The actions, from the initial state.
    pub path: Vec<A>,
    /// Whether no path is shorter. It is false where a budget ran out in the search for one.
    pub is_shortest: bool,
}

impl Default for Checker {
    fn default() -> Self {
        Self { states_max: 2_000_000, time_max: None, only: None }
    }
}

impl Checker {
    /// Searches depth first. If a property fails, searches breadth first for that one alone.
    ///
    /// # Panics
    /// If the model has an `eventually` property, on which stateright gives false passes, or if
    /// [`only`](Self::only) names none of its `always` properties.
    pub fn check<M>(&self, model: &M) -> Report<M::Action>
    where
        M: Model + Clone + Send + Sync + 'static,
        M::State: Clone + Debug + Hash + PartialEq + Send + Sync,
        M::Action: Clone + Debug + PartialEq,
    {
        let deadline = self.time_max.and_then(|time| Instant::now().checked_add(time));
        let search = |only| Search::new(model.clone(), only, self.states_max, deadline).checker();
        let deep = search(self.only).spawn_dfs().join();
        let done = deep.model();
        let verdict = match (deep.discovery(ALL_HOLD), done.failed.get()) {
            (Some(found), Some(&property)) => {
                let shortest = search(Some(property)).spawn_bfs().join().discovery(ALL_HOLD);
                let is_shortest = shortest.is_some();
                let path = shortest.unwrap_or(found).into_actions();
                Verdict::Fails(Counterexample { property, path, is_shortest })
            }
            _ if done.is_cut_off.load(Relaxed) => Verdict::Incomplete,
            _ => Verdict::Holds,
        };
        let witnessed = done.witnesses.iter().filter(|(_, seen)| seen.load(Relaxed));
        Report {
            verdict,
            states: done.states.load(Relaxed),
            witnessed: witnessed.map(|(witness, _)| witness.name).collect(),
        }
    }
}

const ALL_HOLD: &str = "all properties hold";

/// A model, with the record of one search of it.
struct Search<M: Model> {
    model: M,
    invariants: Vec<Property<M>>,
    witnesses: Vec<(Property<M>, AtomicBool)>,
    states_max: usize,
    deadline: Option<Instant>,
    states: AtomicUsize,
    is_cut_off: AtomicBool,
    failed: OnceLock<&'static str>,
}

impl<M: Model> Search<M> {
    fn new(model: M, only: Option<&str>, states_max: usize, deadline: Option<Instant>) -> Self {
        let (mut invariants, mut witnesses) = (Vec::new(), Vec::new());
        for property in model.properties() {
            match property.expectation {
                Expectation::Always if only.is_some_and(|name| name != property.name) => {}
                Expectation::Always => invariants.push(property),
                Expectation::Sometimes => witnesses.push((property, AtomicBool::new(false))),
                Expectation::Eventually => panic!("restate {:?} as an invariant", property.name),
            }
        }
        assert!(!invariants.is_empty(), "there is no property to check");
        Self {
            model,
            invariants,
            witnesses,
            states_max,
            deadline,
            states: AtomicUsize::new(0),
            is_cut_off: AtomicBool::new(false),
            failed: OnceLock::new(),
        }
    }

    /// Checks a state, which stateright does once for each. Returns whether to go on.
    fn visit(&self, state: &M::State) -> bool {
        if self.states.load(Relaxed) >= self.states_max
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
        {
            self.is_cut_off.store(true, Relaxed);
            return true;
        }
        self.states.fetch_add(1, Relaxed);
        for (witness, seen) in &self.witnesses {
            if !seen.load(Relaxed) && (witness.condition)(&self.model, state) {
                seen.store(true, Relaxed);
            }
        }
        let broken = self.invariants.iter().find(|it| !(it.condition)(&self.model, state));
        broken.inspect(|it| _ = self.failed.set(it.name)).is_none()
    }
}

impl<M: Model> Model for Search<M> {
    type State = M::State;
    type Action = M::Action;

    fn init_states(&self) -> Vec<M::State> {
        self.model.init_states()
    }

    fn actions(&self, state: &M::State, actions: &mut Vec<M::Action>) {
        self.model.actions(state, actions);
    }

    fn next_state(&self, state: &M::State, action: M::Action) -> Option<M::State> {
        self.model.next_state(state, action)
    }

    fn within_boundary(&self, state: &M::State) -> bool {
        !self.is_cut_off.load(Relaxed) && self.model.within_boundary(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(ALL_HOLD, Self::visit)]
    }
}
