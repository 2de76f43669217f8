//! Makes each Rust sample in the README and the manual a doc test.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!(concat!("../../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme "README.md"
    agent_tools "docs/agent-tools.md"
    authentication "docs/authentication.md"
    catalogs "docs/catalogs.md"
    extensions "docs/extensions.md"
    middleware "docs/middleware.md"
    notifications "docs/notifications.md"
    redis "docs/redis.md"
    resources "docs/resources.md"
    testing "docs/testing.md"
    tools_and_prompts "docs/tools-and-prompts.md"
}
