//! Resources as four tools, since few hosts let a model use resources and none subscribes to them.

mod level;
mod list;
mod nearest;
mod read;
mod search;
mod text;
mod uris;
mod wait;

use crate::{Catalog, Tool};

/// How a model should use the tools. It ends the server's default instructions.
pub(crate) const INSTRUCTIONS: &str = "Find resources with search_resources, or browse with \
    list_resources, and then read them with read_resource. To \
    learn of a change, pass the `since` token of a read to wait_for_changes; do not read in a loop.";

const SEARCH: &str = "Searches this server's documents and data for words or a plain question. Use \
    it first when you do not know a URI. Gives the best matches, each with its URI, title, line \
    number and an excerpt.";

const LIST: &str = "Lists this server's resources one level at a time, with a count for each \
    directory, and the URI templates of resources that cannot be listed.";

const READ: &str = "Reads a resource by its URI. A long text comes a part at a time, with how to go \
    on. The result ends with a `since` token for wait_for_changes.";

const WAIT: &str = "Waits until resources change, and gives their new contents if those fit. With `since` it \
    returns at once if they have changed after that read or wait, so nothing is missed. If nothing \
    changes in time, call it again with the new token.";

pub(crate) fn agent_tools() -> Catalog {
    let tools = [
        Tool::new("search_resources", search::search).description(SEARCH),
        Tool::new("list_resources", list::list).description(LIST),
        Tool::new("read_resource", read::read).description(READ),
        Tool::new("wait_for_changes", wait::wait).description(WAIT),
    ];
    tools.into_iter().fold(Catalog::new(), |catalog, tool| catalog.tool(tool.read_only(true)))
}
