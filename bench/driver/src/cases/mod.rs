//! Every case, in the order of the tables.

mod agents;
mod binary;
mod commands;
mod fanout;
mod features;
mod overheads;
mod parts;
mod reads;
mod scale;
mod sessions;
mod sources;
mod stdio;

use crate::case::Case;

pub fn all() -> Vec<Case> {
    let groups = [
        ("reads", reads::cases()),
        ("fan-out", fanout::cases()),
        ("scale", scale::cases()),
        ("parts", parts::cases()),
        ("sessions", sessions::cases()),
        ("features", features::cases()),
        ("overheads", overheads::cases()),
        ("sources", sources::cases()),
        ("agents", agents::cases()),
        ("commands", commands::cases()),
    ];
    let named =
        |(group, cases): (_, Vec<_>)| cases.into_iter().map(move |case| Case { group, ..case });
    groups.into_iter().flat_map(named).collect()
}
