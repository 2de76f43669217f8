//! The values that handlers take as [`State`](super::State), one of each type.

use std::any::{Any, TypeId, type_name};
use std::collections::BTreeMap;
use std::sync::Arc;

use super::BuildError;

#[derive(Clone, Debug, Default)]
pub(super) struct States(BTreeMap<TypeId, Entry>);

#[derive(Clone, Debug)]
struct Entry {
    type_name: &'static str,
    value: Arc<dyn Any + Send + Sync>,
}

impl States {
    pub(super) fn of<T: Send + Sync + 'static>(value: T) -> Self {
        let entry = Entry { type_name: type_name::<T>(), value: Arc::new(value) };
        Self(BTreeMap::from([(TypeId::of::<T>(), entry)]))
    }

    pub(super) fn merge(&mut self, other: Self) -> Result<(), BuildError> {
        for (id, entry) in other.0 {
            if let Some(earlier) = self.0.insert(id, entry) {
                return Err(BuildError::DuplicateState { state: earlier.type_name });
            }
        }
        Ok(())
    }

    pub(super) fn get<T: 'static>(&self) -> Option<&T> {
        self.0.get(&TypeId::of::<T>())?.value.downcast_ref()
    }

    pub(super) fn remove(&mut self, id: TypeId) -> bool {
        self.0.remove(&id).is_some()
    }

    pub(super) fn contains(&self, id: TypeId) -> bool {
        self.0.contains_key(&id)
    }
}
