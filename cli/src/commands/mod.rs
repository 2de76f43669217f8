//! The commands of the binary.

mod connection;
mod node;
mod publish;
mod remote;
mod serve;
mod shutdown;
mod tools;

use anyhow::Result;
use clap::CommandFactory;
use reqwest::Method;

use crate::args::{Cli, Command};
use crate::output;

/// Runs the command to its end.
pub async fn run(Cli { command, json }: Cli) -> Result<()> {
    match command {
        Command::Serve(args) => serve::run(args, json).await,
        Command::List { server, templates } => remote::list(server, templates, json).await,
        Command::Read { server, uri } => remote::read(server, &uri, json).await,
        Command::Watch { server, changes } => remote::watch(server, changes, json).await,
        Command::Search(args) => tools::search(args, json).await,
        Command::Call(args) => tools::call(args, json).await,
        Command::Publish(args) => publish::run(args, json).await,
        Command::Health { url } => {
            let request = node::request(Method::GET, &url, "/readyz")?;
            output::lines([output::printable(&node::send(request).await?)])
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mcpcast", &mut script);
            output::bytes(&script)
        }
    }
}
