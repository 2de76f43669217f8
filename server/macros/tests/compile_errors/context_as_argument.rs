use mcpcast::{Context, FromContext, Result, prompt, tool};

struct Locale;

impl FromContext for Locale {
    fn from_context(_: &Context) -> Result<Self> {
        Ok(Self)
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Tenant(String);

impl FromContext for Tenant {
    fn from_context(cx: &Context) -> Result<Self> {
        Ok(Self(cx.caller().tenant().unwrap_or_default().to_owned()))
    }
}

#[prompt]
fn greet(_locale: Locale) -> &'static str {
    "Hello"
}

#[tool]
fn delete_orders(tenant: Tenant) -> String {
    tenant.0
}

struct Shop;

#[mcpcast::catalog]
impl Shop {
    #[tool]
    fn count_orders(&self, #[serde(default)] _tenant: Option<Tenant>) {}
}

fn main() {}
