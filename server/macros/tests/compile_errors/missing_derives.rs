use mcpcast::{Args, Json, Result, resource, tool};

#[derive(serde::Deserialize, serde::Serialize)]
struct Point {
    x: i32,
}

struct Order;

#[tool]
fn argument_without_schema(_point: Point) {}

#[tool]
fn args_without_schema(_point: Args<Point>) {}

#[tool]
fn result_without_schema() -> Result<Json<Point>> {
    Ok(Json(Point { x: 0 }))
}

#[resource("shop://order")]
fn result_without_serialize() -> Option<Json<Order>> {
    None
}

fn main() {}
