//! The three kinds of thing that a server offers.

use mcpcast_hub::Change;

/// What the specification calls a server feature. Each has a capability, and a list that can
/// change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Feature {
    Resources,
    Tools,
    Prompts,
}

impl Feature {
    pub(crate) const ALL: [Self; 3] = [Self::Resources, Self::Tools, Self::Prompts];

    /// The change that is announced when its list has changed.
    pub(crate) fn list_changed(self) -> Change {
        match self {
            Self::Resources => Change::ResourceList,
            Self::Tools => Change::ToolList,
            Self::Prompts => Change::PromptList,
        }
    }
}
