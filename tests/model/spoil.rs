//! Ways to plant a defect in a model. The caller has its `Scope`, `State`, `Action` and `step`.

/// Defines steps that take the model's step, and spoil its result for one kind of action.
macro_rules! after {
    ($(fn $name:ident($scope:pat, $before:pat, $action:pat, $next:ident) $body:block)*) => {$(
        pub fn $name(scope: &Scope, state: &State, action: Action) -> Option<State> {
            let mut next = step(scope, state, action)?;
            if let ($scope, $before, $action, $next) = (scope, state, action, &mut next) $body
            Some(next)
        }
    )*};
}

/// Defines steps that take the model's step under a misread scope.
macro_rules! misreading {
    ($(fn $name:ident($scope:ident) $body:block)*) => {$(
        pub fn $name(scope: &Scope, state: &State, action: Action) -> Option<State> {
            let mut $scope = scope.clone();
            $body
            step(&$scope, state, action)
        }
    )*};
}

pub(crate) use {after, misreading};
