//! Handlers that are methods of a struct, and the signatures that the attributes accept.

use std::sync::Arc;

use mcpcast::client::ClientError;
use mcpcast::{
    BuildError, Caller, Catalog, Client, Context, FromContext, IntoToolResult, Json, Listing, Page,
    Partial, ResourceInfo, Result, Server, State, Vars,
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{call_text, read_text};

#[derive(Default)]
struct Shop {
    /// The buyer of each order, whose id is its index.
    buyers: Mutex<Vec<String>>,
}

#[derive(Deserialize)]
struct OrderKey {
    id: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Buyer(String);

impl FromContext for Buyer {
    fn from_context(cx: &Context) -> Result<Self> {
        Ok(Self(cx.caller().subject().unwrap_or("nobody").to_owned()))
    }
}

#[mcpcast::catalog]
impl Shop {
    /// One order.
    #[resource(
        "shop://orders/{id}",
        guard = Self::is_own,
        list = Self::list_orders,
        complete = Self::suggest,
    )]
    async fn order(&self, id: usize) -> Option<String> {
        Some(format!("for {}", self.buyers.lock().get(id)?))
    }

    #[mcpcast::resource("shop://hours", title = "Opening hours")]
    fn hours() -> &'static str {
        "9 to 5"
    }

    /// Places an order.
    #[tool(name = "buy", idempotent = false)]
    fn place_order(
        &self,
        /// What to buy.
        item: &str,
        #[context] buyer: Buyer,
        State(currency): State<&'static str>,
    ) -> String {
        self.buyers.lock().push(buyer.0);
        format!("{item}, paid in {currency}")
    }

    #[prompt(complete(Shop::suggest))]
    async fn complain(&self, id: usize) -> String {
        format!("Order {id} of {} is late.", self.buyers.lock().len())
    }

    #[cfg(not(test))]
    #[tool]
    fn compiled_out(&self) {}

    fn is_own(&self, Vars(key): Vars<OrderKey>, buyer: Buyer) -> bool {
        self.buyers.lock().get(key.id) == Some(&buyer.0)
    }

    async fn list_orders(&self, _page: Page) -> Result<Listing> {
        let ids = 0..self.buyers.lock().len();
        let entries = ids.map(|id| ResourceInfo::new(format!("shop://orders/{id}"), "order"));
        Ok(Listing { entries: entries.collect(), next: None })
    }

    fn suggest(&self, partial: Partial) -> Vec<String> {
        let ids = (0..self.buyers.lock().len()).map(|id| id.to_string());
        ids.filter(|id| id.starts_with(&partial.value)).collect()
    }
}

async fn client_as_ada(catalog: impl Into<Catalog>) -> Client {
    let server = Server::builder("shop", "1.0").merge(catalog).state("NOK").build().await.unwrap();
    server.client_as(Caller::new("ada"))
}

fn shop_with_orders_of(buyers: &[&str]) -> Shop {
    Shop { buyers: Mutex::new(buyers.iter().map(|&buyer| buyer.to_owned()).collect()) }
}

#[tokio::test]
async fn methods_share_their_struct_and_stay_ordinary_methods() {
    let shop = Arc::new(Shop::default());
    let client = client_as_ada(shop.clone()).await;

    assert_eq!(call_text(&client, "buy", json!({ "item": "ink" })).await, "ink, paid in NOK");
    assert_eq!(read_text(&client, "shop://orders/0").await, "for ada");
    assert_eq!(read_text(&client, "shop://hours").await, Shop::hours());
    let prompt = client.get_prompt("complain", &[("id", "0")]).await.unwrap();
    assert_eq!(prompt.messages[0].content.as_text(), Some("Order 0 of 1 is late."));
    assert_eq!(shop.order(0).await.unwrap(), "for ada");
}

#[tokio::test]
async fn a_method_is_described_by_its_doc_comments_arguments_and_options() {
    let tools = client_as_ada(Shop::default()).await.tools().await.unwrap();
    let [tool] = &tools[..] else { panic!("{tools:?}") };
    assert_eq!(tool.name, "buy");
    assert_eq!(tool.description.as_deref(), Some("Places an order."));
    assert_eq!(tool.annotations.as_ref().unwrap().idempotent_hint, Some(false));
    let item = json!({ "type": "string", "description": "What to buy." });
    assert_eq!(tool.input_schema["properties"], json!({ "item": item }));
}

#[tokio::test]
async fn a_guard_a_lister_and_a_completer_can_be_methods() {
    let client = client_as_ada(shop_with_orders_of(&["bob", "ada"])).await;

    assert!(matches!(client.read("shop://orders/0").await, Err(ClientError::NotFound { .. })));
    let listed = client.resources().await.unwrap();
    let uris: Vec<_> = listed.iter().map(|resource| &resource.uri).collect();
    assert_eq!(uris, ["shop://hours", "shop://orders/1"]);
    let values = client.complete_template("shop://orders/{id}", "id", "", &[]).await.unwrap();
    assert_eq!(values, ["1"]);
    assert_eq!(client.complete_prompt("complain", "id", "", &[]).await.unwrap(), ["0", "1"]);
}

struct Stack<T, const CAPACITY: usize> {
    items: Mutex<Vec<T>>,
}

#[mcpcast::catalog]
impl<T, const CAPACITY: usize> Stack<T, CAPACITY>
where
    T: Clone + Serialize + DeserializeOwned + JsonSchema + Send,
{
    #[tool]
    async fn push(&self, #[serde(rename = "value")] item: T, spare: Option<T>) -> Json<Vec<T>> {
        let mut items = self.items.lock();
        items.push(item);
        items.extend(spare);
        items.truncate(CAPACITY);
        Json(items.clone())
    }
}

#[tokio::test]
async fn a_generic_struct_can_use_its_parameters_in_arguments_and_results() {
    let client = client_as_ada(Stack::<u8, 2> { items: Mutex::default() }).await;
    let schema = client.tools().await.unwrap().remove(0).input_schema;
    assert_eq!(schema["properties"]["value"]["type"], "integer");
    assert_eq!(schema["required"], json!(["value"]));
    assert_eq!(call_text(&client, "push", json!({ "value": 1 })).await, "[1]");
    assert_eq!(call_text(&client, "push", json!({ "value": 2, "spare": 3 })).await, "[1,2]");
}

#[tokio::test]
async fn a_function_can_borrow_use_serde_attributes_and_return_an_opaque_type() {
    fn twice() -> usize {
        2
    }

    #[mcpcast::tool]
    async fn repeat(
        parts: &[String],
        separator: &str,
        #[serde(default = "twice")] times: usize,
    ) -> impl IntoToolResult + use<> {
        parts.join(separator).repeat(times)
    }

    let client = client_as_ada(Catalog::new().tool(repeat)).await;
    let arguments: Value = json!({ "parts": ["a", "b"], "separator": "-" });
    assert_eq!(call_text(&client, "repeat", arguments).await, "a-ba-b");
}

#[tokio::test]
async fn a_function_without_the_attribute_fails_the_build() {
    fn unmarked(_text: &str) {}

    let outcome = Server::builder("shop", "1.0").tool(unmarked).build().await;
    assert!(matches!(outcome, Err(BuildError::NotDeclared { attribute: "tool", .. })));
}
