struct Shop;

impl Shop {
    #[mcpcast::tool]
    fn outside_a_catalog(&self) {}
}

#[mcpcast::catalog]
impl Shop {
    #[tool]
    fn with_mutable_self(&mut self) {}

    #[resource("shop://orders/{id}", guard = Self::is_own)]
    fn order(&self, id: u64) -> String {
        id.to_string()
    }

    fn is_own(&self, id: u64) -> bool {
        id == 1
    }
}

#[mcpcast::catalog]
struct Till;

#[mcpcast::tool]
impl Till {}

#[mcpcast::catalog]
impl Drop for Till {
    fn drop(&mut self) {}
}

fn main() {}
