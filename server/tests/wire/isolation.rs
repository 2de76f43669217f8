//! What is one caller's reaches no other, by any method or transport.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcpcast::{Builder, Caller, Context, Limits, Listing, Prompt, Resource, ResourceInfo, Tool};

use crate::support::*;

/// It is in everything that a restriction protects, and in no request.
const SECRET: &str = "s3cret";

/// Offers a resource, a template, a tool and a prompt under each kind of restriction.
fn restricted() -> Builder {
    let (say, suggest) = (|| async { SECRET }, || async { vec![SECRET.to_owned()] });
    let fixed = |kind| Resource::new(format!("{kind}://fixed"), say).title(SECRET);
    let template = |kind| {
        let entry = ResourceInfo::new(format!("{kind}://rows/1"), SECRET);
        let list = move || std::future::ready(Listing { entries: vec![entry.clone()], next: None });
        Resource::new(format!("{kind}://rows/{{id}}"), say).list(list)
    };
    let described = |kind| template(kind).title(SECRET).complete(suggest);
    let tool = |kind| Tool::new(kind, say).description(SECRET);
    let prompt = |kind| Prompt::new(kind, say).description(SECRET).complete(suggest);
    let is_adas = |cx: Context| async move {
        (cx.caller().subject(), cx.caller().tenant()) == (Some("ada"), Some("acme"))
    };
    let builder = docs()
        .resource(fixed("scope").scopes(["read"]))
        .resource(described("scope").scopes(["read"]))
        .tool(tool("scope").scopes(["read"]))
        .prompt(prompt("scope").scopes(["read"]))
        .resource(fixed("tenant").tenants(["acme"]))
        .resource(described("tenant").tenants(["acme"]))
        .tool(tool("tenant").tenants(["acme"]))
        .prompt(prompt("tenant").tenants(["acme"]))
        .resource(fixed("guard").guard(is_adas))
        .resource(template("guard").guard(is_adas));
    with_tokens(builder.resource_tools())
}

/// Each token, the caller that it stands for, and the restrictions that it passes.
fn cast() -> [(&'static str, Caller, &'static [&'static str]); 4] {
    let ada = |tenant| Caller::new("ada").with_tenant(tenant);
    [
        ("ada", ada("acme").with_scopes(["read"]), &["guard", "scope", "tenant"]),
        ("ada-unscoped", ada("acme"), &["guard", "tenant"]),
        ("bob", Caller::new("bob").with_tenant("acme").with_scopes(["read"]), &["scope", "tenant"]),
        ("ada-elsewhere", ada("globex").with_scopes(["read"]), &["scope"]),
    ]
}

enum Way {
    Http(Peer),
    Duplex(Box<Duplex>),
}

impl Way {
    async fn all(nodes: [&Node; 2], token: &str, caller: &Caller) -> Vec<Self> {
        let [a, b] = nodes;
        let sse = Duplex::sse(a.peer(LEGACY).token(token).at(a.url("/sse")), b).await;
        let mut ways = vec![Self::Duplex(sse.into())];
        for era in ERAS {
            ways.push(Self::Http(a.login(era, token).await.on(b)));
            ways.push(Self::Duplex(Duplex::stdio(a, era, caller.clone()).await.into()));
        }
        ways
    }

    async fn call(&mut self, method: &str, params: Value) -> String {
        match self {
            Self::Http(peer) => peer.send(method, params).await.message().await.to_string(),
            Self::Duplex(client) => client.call(method, params).await.to_string(),
        }
    }

    /// Asks to hear of `uris`, which end with the marker, and gives what it hears of their changes.
    async fn hears(mut self, uris: &[&str], publisher: &Node) -> Vec<String> {
        let peer = match &self {
            Self::Http(peer) => peer.clone(),
            Self::Duplex(client) => client.peer.clone(),
        };
        for uri in uris.iter().filter(|_| peer.revision == LEGACY) {
            self.call("resources/subscribe", json!({ "uri": uri })).await;
        }
        let filter = json!({ "notifications": { "resourceSubscriptions": uris } });
        let mut stream = match (&mut self, peer.revision) {
            (Self::Http(_), MODERN) => Some(peer.listen(uris).await),
            (Self::Http(_), _) => Some(peer.get().await),
            (Self::Duplex(client), MODERN) => {
                client.call("subscriptions/listen", filter).await;
                None
            }
            (Self::Duplex(_), _) => None,
        };
        for uri in uris {
            publisher.publish(uri).await;
        }
        let mut heard = Vec::new();
        loop {
            let message = match &mut self {
                Self::Http(_) => stream.as_mut().unwrap().message().await,
                Self::Duplex(client) => client.message().await,
            };
            match message["params"]["uri"].as_str() {
                Some(MARKER) => return heard,
                uri => heard.extend(uri.map(str::to_owned)),
            }
        }
    }
}

/// The requests that give the secret to a caller who passes the restriction.
fn requests(kind: &str) -> Vec<(&'static str, Value)> {
    let mut requests = Vec::new();
    for uri in
        [format!("{kind}://fixed"), format!("{kind}://rows/1"), format!("{kind}://r%6Fws/%31")]
    {
        requests.push(("resources/read", json!({ "uri": uri })));
        requests
            .push(("tools/call", json!({ "name": "read_resource", "arguments": { "uri": uri } })));
    }
    if kind != "guard" {
        let template = json!({ "type": "ref/resource", "uri": format!("{kind}://rows/{{id}}") });
        for of in [template, json!({ "type": "ref/prompt", "name": kind })] {
            requests.push((
                "completion/complete",
                json!({ "ref": of, "argument": { "name": "id", "value": "" } }),
            ));
        }
        requests
            .extend(["tools/call", "prompts/get"].map(|method| (method, json!({ "name": kind }))));
    }
    requests
}

#[tokio::test]
async fn each_caller_gets_exactly_what_it_may_by_every_method_and_transport() {
    let (_redis, [a, b]) = cluster(restricted).await;
    let uris = ["guard://fixed", "scope://fixed", "tenant://fixed", MARKER];
    for (token, caller, passes) in cast() {
        for (n, mut way) in Way::all([&a, &b], token, &caller).await.into_iter().enumerate() {
            let resources = way.call("resources/list", json!({})).await;
            let as_tool = way.call("tools/call", json!({ "name": "list_resources" })).await;
            let templates = way.call("resources/templates/list", json!({})).await;
            let tools = way.call("tools/list", json!({})).await;
            let prompts = way.call("prompts/list", json!({})).await;
            for kind in ["guard", "scope", "tenant"] {
                let (may, case) = (passes.contains(&kind), format!("{token}, way {n}, {kind}"));
                let mut lists = vec![
                    (&resources, "://fixed"),
                    (&resources, "://rows/1"),
                    (&as_tool, "://rows/1"),
                ];
                if kind != "guard" {
                    lists.extend([(&templates, "://rows/{id}"), (&tools, "\""), (&prompts, "\"")]);
                }
                for (list, rest) in lists {
                    assert_eq!(list.contains(&format!("{kind}{rest}")), may, "{case}: {list}");
                }
                for (method, params) in requests(kind) {
                    let reply = way.call(method, params).await;
                    assert_eq!(reply.contains(SECRET), may, "{case}, {method}: {reply}");
                }
            }
            let permitted = Vec::from_iter(passes.iter().map(|kind| format!("{kind}://fixed")));
            assert_eq!(way.hears(&uris, &b).await, permitted, "{token}, way {n}");
        }
    }
}

#[tokio::test]
async fn what_is_hidden_looks_like_what_does_not_exist() {
    let (hiding, empty) =
        (Node::start(restricted()).await, Node::start(with_tokens(docs().resource_tools())).await);
    // `read_resource` offers as hints what the caller sees in the lists of the first server.
    let hints = ["The nearest are:", "scope://fixed", "scope://rows/1", "guard://rows/{id}"];
    let without_hints = |message: Value| {
        let remove = |text: String, hint| text.replace(&format!("\\n{hint}"), "");
        hints.iter().fold(message.to_string(), remove)
    };
    for era in ERAS {
        let (hiding, empty) =
            (hiding.login(era, "ada-elsewhere").await, empty.login(era, "ada-elsewhere").await);
        for (method, params) in [requests("tenant"), requests("guard")].concat() {
            let request = hiding.message(method, params);
            let (mut hidden, mut absent) =
                (hiding.post(&request).await, empty.post(&request).await);
            assert_eq!(
                (hidden.status, without_hints(hidden.message().await)),
                (absent.status, without_hints(absent.message().await))
            );
        }
    }
}

#[tokio::test]
async fn an_open_template_is_no_way_round_a_restricted_one_beneath_it() {
    let open = |uri| Resource::new(uri, || async { "open" });
    let closed = |uri| Resource::new(uri, || async { SECRET }).tenants(["acme"]);
    for (template, restricted, spellings) in [
        (
            "api://{+path}",
            "api://admin/{page}",
            ["api://admin%2Fpay", "api://%61dmin/pay", "API://admin/pay"],
        ),
        (
            "api://{page}",
            "api://admin/{page}",
            ["api://admin%2Fpay", "api://admin%2fpay", "api://admin/pay"],
        ),
        ("u://{user}", "u://ceo@x", ["u://ceo%40x", "u://%63eo%40x", "u://ceo@x"]),
        ("u://{user}", "u://ceo%40x", ["u://ceo%40x", "u://%63eo@x", "u://ceo@x"]),
    ] {
        let node =
            Node::start(with_tokens(bare().resource(open(template)).resource(closed(restricted))))
                .await;
        let peer = node.modern().token("ada-elsewhere");
        assert_eq!(
            peer.text(&format!("{}other", template.split('{').next().unwrap())).await,
            "open"
        );
        for uri in spellings {
            assert_eq!(peer.read(uri).await.error().await["data"], json!({ "uri": uri }));
        }
        assert_eq!(
            peer.listen(&spellings).await.message().await["params"]["notifications"],
            json!({})
        );
    }
}

#[tokio::test]
async fn a_cursor_tells_nothing_of_what_a_guard_hid_and_works_on_any_node() {
    let builder = || {
        let hidden =
            Resource::new(format!("a://{SECRET}"), || async { "" }).guard(|| async { false });
        let limits = Limits { page_size: 1, ..Limits::default() };
        with_tokens(
            bare()
                .resource(hidden)
                .resource(Resource::new("b://open", || async { "" }))
                .limits(limits),
        )
    };
    let (_redis, [a, b]) = cluster(builder).await;
    let first = a.modern().token("ada").ok("resources/list", json!({})).await;
    let decoded = BASE64_URL_SAFE_NO_PAD.decode(first["nextCursor"].as_str().unwrap()).unwrap();
    assert!(!format!("{first} {}", String::from_utf8_lossy(&decoded)).contains(SECRET));

    let (peer, next) = (b.modern(), json!({ "cursor": first["nextCursor"] }));
    let second = peer.token("ada").ok("resources/list", next.clone()).await;
    assert_eq!(each(&second["resources"], "uri"), ["b://open"]);
    assert_eq!(peer.token("bob").err("resources/list", next).await["code"], -32602);
}
