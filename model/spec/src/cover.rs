//! A set of paths that between them take every transition of a model.

use std::{collections::hash_map::Entry, hash::Hash};

use rustc_hash::FxHashMap;
use stateright::Model;

/// The size of a model's graph, and of the set of paths that covers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The reachable states, compared in full and not by their hashes.
    pub states: usize,
    /// The transitions between them.
    pub transitions: usize,
    /// The paths.
    pub paths: usize,
}

struct Vertex<A> {
    /// The last step of a shortest path to it.
    parent: Option<(A, usize)>,
    /// The transitions from it that no path has taken yet.
    untaken: Vec<(A, usize)>,
}

/// Calls `visit` with each path, always in the same order. A path takes a shortest way to a
/// transition that none has taken, and goes on for as long as it finds more.
///
/// The whole graph is held in memory. If it has more than `states_max` states, no path is visited
/// and the result is `None`.
pub fn cover<M>(
    model: &M,
    states_max: usize,
    mut visit: impl FnMut(&[M::Action]),
) -> Option<Coverage>
where
    M: Model,
    M::State: Clone + Eq + Hash,
    M::Action: Clone,
{
    let mut graph = explore(model, states_max)?;
    let transitions = graph.iter().map(|vertex| vertex.untaken.len()).sum();
    let mut coverage = Coverage { states: graph.len(), transitions, paths: 0 };
    for start in 0..graph.len() {
        while !graph[start].untaken.is_empty() {
            let back = std::iter::successors(graph[start].parent.as_ref(), |(_, from)| {
                graph[*from].parent.as_ref()
            });
            let mut path: Vec<_> = back.map(|(action, _)| action.clone()).collect();
            path.reverse();
            let mut at = start;
            while let Some((action, to)) = graph[at].untaken.pop() {
                path.push(action);
                at = to;
            }
            visit(&path);
            coverage.paths += 1;
        }
    }
    Some(coverage)
}

fn explore<M>(model: &M, states_max: usize) -> Option<Vec<Vertex<M::Action>>>
where
    M: Model,
    M::State: Clone + Eq + Hash,
    M::Action: Clone,
{
    let mut frontier = std::collections::VecDeque::from(model.init_states());
    let mut places: FxHashMap<_, _> = frontier.iter().cloned().zip(0..).collect();
    let vertex = |parent| Vertex { parent, untaken: Vec::new() };
    let mut graph: Vec<_> = frontier.iter().map(|_| vertex(None)).collect();
    let (mut from, mut actions) = (0, Vec::new());
    while let Some(state) = frontier.pop_front() {
        model.actions(&state, &mut actions);
        for action in actions.drain(..) {
            let next = model.next_state(&state, action.clone());
            let Some(next) = next.filter(|next| model.within_boundary(next)) else { continue };
            let to = match places.entry(next) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(_) if graph.len() >= states_max => return None,
                Entry::Vacant(new) => {
                    frontier.push_back(new.key().clone());
                    graph.push(vertex(Some((action.clone(), from))));
                    *new.insert(graph.len() - 1)
                }
            };
            graph[from].untaken.push((action, to));
        }
        from += 1;
    }
    Some(graph)
}
