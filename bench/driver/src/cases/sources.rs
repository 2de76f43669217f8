//! What the binary serves, folders and upstream APIs, and its other transport.

use anyhow::{Result, ensure};
use bench_common::fixtures::{self, BLOB_URI, TEXT_URI};

use super::binary::{self, FOLDERS};
use super::features::{self, LISTED, STARTED};
use super::{agents, stdio};
use crate::case::{Case, Form};
use crate::events::Events;
use crate::load::{self, Expected};
use crate::process::Node;
use crate::trial::Trial;
use crate::{mcp, mock};

const SMALL_URI: &str = "notebook://entries/42";

pub fn cases() -> Vec<Case> {
    let cases = [
        Case::new("folder", "Starts on a large folder, lists it, and edits a file in it", folder)
            .linear(STARTED, FOLDERS)
            .linear(LISTED, FOLDERS),
        Case::new("folder-read", "Reads files from a folder", folder_reads),
        Case::new("upstream", "Reads from an HTTP API on the load's core", upstream),
        Case::new("stdio", "Reads over standard input and output", stdio::reads),
    ];
    cases.map(|case| case.form(Form::Binary)).into()
}

async fn folder(trial: Trial) -> Result<()> {
    for (variant, count) in FOLDERS {
        let (trial, folder) = (trial.variant(variant), binary::notes(&trial, count)?);
        let node = Node::start(&mut binary::serve_folder(&trial, &folder)?).await?;
        agents::wait_for_index(&node).await?;
        features::catalog(&trial, &node, count).await?;

        let (file, uri) = (folder.join(binary::note(0)), format!("file:///{}", binary::note(0)));
        let mut events = Events::listen(node.address, std::slice::from_ref(&uri)).await?;
        let edit = async || {
            std::fs::write(&file, fixtures::entry(fastrand::usize(..)))?;
            ensure!(events.updated(|changed| changed == uri).await?, "it heard of another file");
            Ok(())
        };
        let usage = trial.repeat(&node.process, edit).await?;
        trial.record_cpu(&usage, "edit", 1);
        trial.record("ms from an edit to its notification", usage.millis_each());
    }
    Ok(())
}

async fn folder_reads(trial: Trial) -> Result<()> {
    let node = Node::start(&mut binary::serve_folder(&trial, &binary::documents(&trial)?)?).await?;
    three_sizes(&trial, &node, ["file:///small.txt", "file:///text.txt", "file:///blob.bin"]).await
}

async fn upstream(trial: Trial) -> Result<()> {
    let api = mock::upstream().await?;
    let source = |path| format!("[[upstream]]\nuri = 'notebook://{path}'\nurl = '{api}/{path}'\n");
    let toml = ["entries/{id}", "text", "blob"].map(source).concat();
    let node = Node::start(&mut binary::serve(&trial, &toml)?).await?;
    three_sizes(&trial, &node, [SMALL_URI, TEXT_URI, BLOB_URI]).await
}

/// Reads the small entry, the text and the blob from `uris`.
async fn three_sizes(trial: &Trial, node: &Node, uris: [&str; 3]) -> Result<()> {
    let sizes = [("small", SMALL_URI), ("64 KiB text", TEXT_URI), ("1 MiB blob", BLOB_URI)];
    for ((variant, fixture), uri) in sizes.into_iter().zip(uris) {
        let expected = Expected::contents_of(fixture)?;
        load::same(&trial.variant(variant), node, mcp::read(uri), expected).await?;
    }
    Ok(())
}
