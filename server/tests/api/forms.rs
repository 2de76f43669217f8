//! The schema of a form, as a client receives it.

use mcpcast::{Context, Elicited, Result, Server, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
enum Plain {
    A,
    B,
}

#[derive(Deserialize, JsonSchema)]
enum Documented {
    /// The first.
    A,
    B,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum Either {
    Flag(bool),
    Text(String),
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Fields {
    required: Documented,
    #[serde(default)]
    text: Option<String>,
    plain: Option<Plain>,
    /// Pick one.
    documented: Option<Documented>,
    several: Option<Vec<Documented>>,
    either: Option<Either>,
    #[schemars(email)]
    email: Option<String>,
    address: Option<std::net::Ipv4Addr>,
}

#[tool]
async fn ask(cx: Context) -> Result<()> {
    cx.elicit::<Fields>("fields", "Fill this in").await?;
    Ok(())
}

#[tokio::test]
async fn each_field_of_a_form_has_one_plain_type() {
    let server = Server::builder("forms", "1.0").tool(ask).build().await.unwrap();
    let client = server.client().with_elicitation(|form| async move {
        let names = json!({ "type": "string", "enum": ["B", "A"] });
        let properties = json!({
            "required": names,
            "text": { "type": "string" },
            "plain": { "type": "string", "enum": ["A", "B"] },
            "documented": { "type": "string", "enum": ["B", "A"], "description": "Pick one." },
            "several": { "type": "array", "items": names },
            "either": { "type": "boolean" },
            "email": { "type": "string", "format": "email" },
            "address": { "type": "string" },
        });
        assert_eq!(
            form.schema,
            json!({ "type": "object", "properties": properties, "required": ["required"] })
        );
        Ok(Elicited::Declined)
    });
    assert!(!client.call_tool("ask", json!({})).await.unwrap().is_error);
}
