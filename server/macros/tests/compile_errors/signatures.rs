use mcpcast::{Args, Context, resource, tool};

#[tool]
fn borrowed_context(_cx: &Context) {}

#[tool]
fn borrow_inside_an_option(_text: Option<&str>) {}

#[tool]
fn mutable_borrow(_text: &mut String) {}

#[tool]
fn generic<T>(_value: T) {}

#[tool]
fn impl_trait(_value: impl ToString) {}

#[tool]
fn axums_extractor(axum::Json(_text): axum::Json<String>) {}

#[tool]
fn args_and_a_named_argument(_all: Args<()>, _one: u32) {}

#[resource("shop://orders/{id}")]
fn misspelt_variable(order_id: u64) -> String {
    order_id.to_string()
}

fn main() {}
