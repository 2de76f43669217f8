use std::sync::Mutex;

static ORDERS: Mutex<Vec<u64>> = Mutex::new(Vec::new());

async fn save() {}

#[mcpcast::tool]
async fn add_order(id: u64) {
    let mut orders = ORDERS.lock().unwrap();
    save().await;
    orders.push(id);
}

fn main() {}
