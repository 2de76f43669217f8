//! A server with every option set, whatever the client's revision.

use std::time::Duration;

use mcpcast::{
    Annotations, Args, CacheScope, Capability, Content, Contents, Context, Error, Icon, Json,
    Limits, Listing, LogLevel, Meta, Prompt, PromptMessage, Resource, ResourceInfo, Result, Role,
    Sampling, Server, Tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Deserialize, Serialize, JsonSchema)]
struct Count {
    /// How many.
    count: u32,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only the form that is made from it matters")]
struct Form {
    /// Described.
    #[schemars(title = "Text", length(min = 1, max = 9), email)]
    text: String,
    #[schemars(range(min = 1, max = 9))]
    number: Option<u8>,
    #[serde(default)]
    flag: bool,
    #[serde(default)]
    text_with_default: String,
    #[serde(default)]
    number_with_default: u8,
    choice: Option<Choice>,
}

#[derive(Deserialize, JsonSchema)]
enum Choice {
    /// Described.
    One,
    Other,
}

/// Sets the options that resources, tools and prompts share.
macro_rules! described {
    ($builder:expr) => {
        $builder.title("Title").description("Described.").icon(icon()).meta("example.com/key", 1)
    };
}

pub async fn server() -> Server {
    let resource = |resource: Resource| {
        described!(resource)
            .mime_type("text/plain")
            .size(4)
            .annotations(annotations())
            .cache_ttl(Duration::from_secs(1))
            .cache_scope(CacheScope::Public)
    };
    let tool = |tool: Tool| {
        described!(tool).read_only(true).destructive(false).idempotent(true).open_world(false)
    };
    let suggest = || async { vec!["1".to_owned()] };
    let items = Resource::new("show://items/{id}", || async { contents() })
        .list(|| async { Listing { entries: vec![info()], next: None } })
        .complete(suggest);
    let messages = |_: Args<Count>| async { Vec::from(content().map(PromptMessage::assistant)) };
    let fails = || async { Err::<String, _>(Error::message("It failed")) };
    let refuses = || async { Err::<(), _>(Error::rpc(7, "Refused", Some(json!({ "why": 1 })))) };

    Server::builder("showcase", "1.0")
        .instructions("Look around.")
        .limits(Limits { page_size: 1, drain_delay: Duration::ZERO, ..Limits::default() })
        .resource(resource(Resource::new("show://fixed", || async { contents() })))
        .resource(resource(items))
        .resource(Resource::new("show://asks/{id}", asks))
        .resource(Resource::new("show://fails", fails))
        .tool(tool(Tool::new("content", || async { Vec::from(content()) })))
        .tool(tool(Tool::new("object", |Args(count): Args<Count>| async { Json(count) })))
        .tool(tool(Tool::new("list", || async { Json([1, 2]) })))
        .tool(Tool::new("asks", asks))
        .tool(Tool::new("fails", fails))
        .tool(Tool::new("refuses", refuses))
        .resource_tools()
        .prompt(described!(Prompt::new("content", messages)).complete(suggest))
        .prompt(Prompt::new("asks", asks))
        .build()
        .await
        .unwrap()
}

async fn asks(cx: Context) -> Result<&'static str> {
    cx.progress(1.0, Some(2.0), Some("Halfway")).await;
    cx.log(LogLevel::Debug, json!({ "any": "value" })).await;
    let [text, image, audio, ..] = content();
    let request = Sampling {
        messages: [text, image, audio].map(PromptMessage::user).into(),
        max_tokens: 9,
        system_prompt: Some("Be brief.".into()),
        temperature: Some(0.5),
        stop_sequences: Some(vec![".".into()]),
        model_preferences: Some(json!({ "hints": [{ "name": "small" }], "costPriority": 1 })),
    };
    tokio::try_join!(cx.sample("reply", request), cx.roots("roots"))?;
    if cx.supports(Capability::Elicitation) {
        cx.elicit::<Form>("form", "Fill this in.").await?;
    }
    Ok("Answered.")
}

fn contents() -> Vec<Contents> {
    let mut all = vec![Contents::text("text"), Contents::blob(vec![0, 255]).uri("show://other")];
    for contents in &mut all {
        contents.meta = meta();
    }
    all
}

fn content() -> [Content; 6] {
    let [text, blob] = contents().try_into().unwrap();
    let all = [
        Content::text("text"),
        Content::image(vec![0], "image/png"),
        Content::audio(vec![0], "audio/wav"),
        Content::resource("show://fixed", text),
        Content::resource("show://fixed", blob),
        Content::link(info()),
    ];
    all.map(|content| Content { annotations: Some(annotations()), meta: meta(), ..content })
}

fn info() -> ResourceInfo {
    ResourceInfo {
        uri: "show://items/1".into(),
        name: "item".into(),
        title: Some("Title".into()),
        description: Some("Described.".into()),
        mime_type: Some("text/plain".into()),
        size: Some(4),
        annotations: Some(annotations()),
        icons: vec![icon()],
        meta: meta(),
    }
}

fn annotations() -> Annotations {
    Annotations {
        audience: vec![Role::User, Role::Assistant],
        priority: Some(0.5),
        last_modified: Some("2026-01-01T00:00:00Z".into()),
    }
}

fn icon() -> Icon {
    Icon {
        src: "https://example.com/icon.png".into(),
        mime_type: Some("image/png".into()),
        sizes: vec!["48x48".into()],
        theme: Some("dark".into()),
    }
}

fn meta() -> Option<Meta> {
    Some(Meta::from_iter([("example.com/key".into(), 1.into())]))
}
