//! What is wrong with the things that the node depends on.

use std::collections::BTreeMap;

use parking_lot::Mutex;

/// The current problem of each backend or source that has one, by its name.
#[derive(Debug, Default)]
pub(crate) struct Health(Mutex<BTreeMap<String, String>>);

impl Health {
    /// Notes a problem, or with `None` that it is over. Gives false if that was known already.
    pub(crate) fn report(&self, source: &str, problem: Option<String>) -> bool {
        let mut problems = self.0.lock();
        match problem {
            Some(problem) if problems.get(source) == Some(&problem) => false,
            Some(problem) => {
                problems.insert(source.to_owned(), problem);
                true
            }
            None => problems.remove(source).is_some(),
        }
    }

    pub(crate) fn problems(&self) -> BTreeMap<String, String> {
        self.0.lock().clone()
    }
}
