//! The official Rust client, `rmcp`, doing what a [`Report`](crate::fixture::Report) describes.

use mcpcast::Revision;
use rmcp::model::{
    ProtocolVersion, ReadResourceRequestParams, ResourceContents, ResourceUpdatedNotificationParam,
    ServerNotification, SubscribeRequestParams, SubscriptionFilter,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::{ClientHandler, Peer, RoleClient};
use tokio::sync::mpsc::UnboundedSender;

#[derive(Clone)]
struct Reporter {
    lines: UnboundedSender<String>,
}

impl Reporter {
    fn say(&self, line: impl Into<String>) {
        // This fails once the test has dropped the report.
        let _ = self.lines.send(line.into());
    }

    async fn read(&self, verb: &str, server: &Peer<RoleClient>, uri: &str) {
        let read = server.read_resource(ReadResourceRequestParams::new(uri)).await.unwrap();
        let [ResourceContents::TextResourceContents { text, .. }] = &read.contents[..] else {
            panic!("{uri} is not one text: {read:?}");
        };
        self.say(format!("{verb} {uri} {text}"));
    }
}

impl ClientHandler for Reporter {
    async fn on_resource_updated(
        &self,
        updated: ResourceUpdatedNotificationParam,
        context: NotificationContext<RoleClient>,
    ) {
        self.read("changed", &context.peer, &updated.uri).await;
    }
}

pub async fn connect<H: ClientHandler>(
    handler: H,
    revision: Revision,
    url: String,
) -> RunningService<RoleClient, H> {
    let lifecycle = if revision.has_sessions() {
        ClientLifecycleMode::Initialize
    } else {
        ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        }
    };
    let transport = StreamableHttpClientTransport::from_uri(url);
    handler.serve_with_lifecycle(transport, lifecycle).await.unwrap()
}

pub async fn run(revision: Revision, url: String, lines: UnboundedSender<String>) {
    let reporter = Reporter { lines: lines.clone() };
    let client = connect(reporter.clone(), revision, url).await;
    reporter.say(format!("speaks {}", client.peer_info().unwrap().protocol_version));

    let listed = client.list_all_resources().await.unwrap();
    let uris: Vec<_> = listed.iter().map(|resource| resource.uri.clone()).collect();
    for uri in &uris {
        reporter.read("read", &client, uri).await;
    }
    if revision.has_sessions() {
        for uri in uris {
            #[expect(deprecated, reason = "the session revisions have no other way")]
            client.subscribe(SubscribeRequestParams::new(uri)).await.unwrap();
        }
        reporter.say("subscribed");
        lines.closed().await;
    } else {
        let filter = SubscriptionFilter::builder().resource_subscriptions(uris).build();
        let mut subscription = client.listen(filter).await.unwrap();
        reporter.say("subscribed");
        let follow = async {
            while let Some(ServerNotification::ResourceUpdatedNotification(updated)) =
                subscription.next().await.unwrap()
            {
                reporter.read("changed", &client, &updated.params.uri).await;
            }
        };
        tokio::select! { () = follow => panic!("the stream ended"), () = lines.closed() => {} }
    }
    client.cancel().await.unwrap();
}
