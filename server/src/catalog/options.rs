//! The options that resources, tools and prompts share.

/// Writes the shared builder methods into the `impl` block of a type with the fields `info` and
/// `access`.
macro_rules! shared_options {
    () => {
        /// Sets the short name that programs use. An attribute takes the function's name.
        pub fn name(mut self, name: impl Into<String>) -> Self {
            self.info.name = name.into();
            self
        }

        /// Sets the name that people see.
        pub fn title(mut self, title: impl Into<String>) -> Self {
            self.info.title = Some(title.into());
            self
        }

        /// Sets the description. An attribute takes the function's doc comment.
        pub fn description(mut self, description: impl Into<String>) -> Self {
            self.info.description = Some(description.into());
            self
        }

        /// Adds an icon, or the URI of one.
        pub fn icon(mut self, icon: impl Into<$crate::protocol::Icon>) -> Self {
            self.info.icons.push(icon.into());
            self
        }

        /// Adds an entry to `_meta`.
        pub fn meta(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
            self.info.meta.get_or_insert_default().insert(key.into(), value.into());
            self
        }

        /// Requires all of these scopes. Other callers do not see it listed, and get 403.
        pub fn scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
            self.access.scopes.extend(scopes.into_iter().map(Into::into));
            self
        }

        /// Admits only callers in one of these tenants. To others it does not exist.
        pub fn tenants(mut self, tenants: impl IntoIterator<Item: Into<String>>) -> Self {
            self.access.tenants.get_or_insert_default().extend(tenants.into_iter().map(Into::into));
            self
        }
    };
}
pub(super) use shared_options;
