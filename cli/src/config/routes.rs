//! Checks that no two sources claim the same URIs.

use mcpcast::uri::{Router, Template};

use super::reader::{ConfigError, Result, Table};

/// The URI or template of each source that has been read, with where it was written.
#[derive(Default)]
pub struct Routes {
    routes: Vec<Route>,
}

struct Route {
    template: Template,
    place: String,
}

impl Routes {
    /// Reads each `[[key]]` with `read`, and records the template that `template_of` gives for it.
    pub fn read_sources<'a, T>(
        &mut self,
        top: &mut Table<'a>,
        key: &'static str,
        read: impl Fn(Table<'a>) -> Result<T>,
        template_of: impl Fn(&T) -> String,
    ) -> Result<Vec<T>> {
        top.each(key, |table| {
            let place = table.place("uri");
            let source = read(table)?;
            match Template::parse(&template_of(&source)) {
                Ok(template) => self.routes.push(Route { template, place }),
                Err(error) => return Err(ConfigError { place, problem: error.to_string() }),
            }
            Ok(source)
        })
    }

    /// Fails if two sources match exactly the same URIs, and names the lines of both.
    pub fn check(&self) -> Result<()> {
        let routes = self.routes.iter().map(|route| (route.template.clone(), ()));
        let Err(conflict) = Router::new(routes) else { return Ok(()) };
        let mut places = (self.routes.iter())
            .filter(|route| conflict.templates().contains(&route.template.as_str()))
            .map(|route| route.place.clone());
        let other = places.next().unwrap_or_default();
        let place = places.next().unwrap_or_default();
        Err(ConfigError { place, problem: format!("{conflict} (the other is at {other})") })
    }
}
