//! Making a node's parts, handing each what it uses, and starting its background tasks.

use std::sync::Arc;

use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Builder, Server};
use crate::admission::{Admission, Health, Limits, Shutdown};
use crate::catalog::{BuildError, CurrentCatalog};
use crate::dispatch::{
    CachedReads, CatalogSource, Dispatcher, DispatcherParts, Extensions, Instructions,
    Introduction, NodeHandle, Notifier, Sealer, run_subscriber_hooks,
};
use crate::extensions::{INSTRUCTIONS, agent_tools};
use crate::sessions::Sessions;
use crate::subscriptions::{Follower, HubObserver, Subscriptions};
use crate::telemetry::{Readings, Telemetry};
use crate::transport::http::{HttpServer, Policy, Probes};
use crate::transport::{Drain, McpService};

/// Every part of a node but its dispatcher, which keeps these alive.
pub(super) struct Parts {
    pub(super) name: String,
    pub(super) node: NodeHandle,
    pub(super) policy: Arc<Policy>,
    pub(super) health: Arc<Health>,
    limits: Arc<Limits>,
    admission: Arc<Admission>,
    shutdown: Arc<Shutdown>,
    catalog: Arc<CurrentCatalog>,
    subscriptions: Arc<Subscriptions>,
    sessions: Arc<Sessions>,
    cached_reads: Arc<CachedReads>,
    telemetry: Arc<Telemetry>,
    /// Stops the background tasks when the server is dropped.
    _stop_tasks: DropGuard,
}

/// Checks what the builder collected, and starts a node from it.
pub(super) async fn start(builder: Builder) -> Result<Server, BuildError> {
    if let Some(name) = builder.limits.first_unusable() {
        return Err(BuildError::invalid(name, "this limit cannot be zero"));
    }
    let extensions = Extensions::combine(builder.extensions)?;
    let mut permanent = builder.permanent.merge(extensions.catalog);
    if builder.has_resource_tools {
        permanent.add_catalog(agent_tools());
    }
    let catalog_source = CatalogSource::new(builder.catalog, permanent)?;
    let compiled = catalog_source.compile(builder.always_offered)?;
    extensions.methods.check_states(&compiled)?;
    let backends = builder.backends.open(&builder.limits)?;
    let policy = Arc::new(builder.policy.checked()?);

    let limits = Arc::new(builder.limits);
    let telemetry = Arc::new(Telemetry::new());
    let admission = Arc::new(Admission::new(&limits, !policy.authenticators.is_empty()));
    let shutdown = Arc::new(Shutdown::new(&limits));
    let catalog = Arc::new(CurrentCatalog::new(compiled));
    let subscriptions =
        Arc::new(Subscriptions::new(catalog.get(), admission.clone(), limits.clone()));
    let sessions = Arc::new(Sessions::new(
        backends.session_store.clone(),
        backends.hub.clone(),
        subscriptions.clone(),
        admission.clone(),
        limits.clone(),
    ));
    let cached_reads = Arc::new(CachedReads::new(
        &limits,
        subscriptions.clone(),
        admission.clone(),
        telemetry.clone(),
    ));
    let health = Arc::<Health>::default();
    let notifier = Arc::new(Notifier::new(backends.hub, health.clone()));
    let node = NodeHandle::new(
        notifier.clone(),
        subscriptions.clone(),
        backends.key_value_store,
        limits.clone(),
        shutdown.clone(),
    );
    let generated = Instructions::Generated { usage: INSTRUCTIONS };
    let given = builder.instructions.map(Instructions::Given);
    let introduction = Introduction::new(
        &builder.name,
        &builder.version,
        given.or(builder.has_resource_tools.then_some(generated)),
        extensions.capabilities,
    );
    let tasks = Tasks(CancellationToken::new());
    let parts = Arc::new(Parts {
        name: builder.name,
        node,
        policy,
        health,
        limits,
        admission,
        shutdown,
        catalog,
        subscriptions,
        sessions,
        cached_reads,
        telemetry,
        _stop_tasks: tasks.0.clone().drop_guard(),
    });
    let dispatcher = Arc::new(Dispatcher::new(DispatcherParts {
        introduction,
        middleware: builder.middleware.into_iter().chain(extensions.middleware).collect(),
        methods: extensions.methods,
        catalog: parts.catalog.clone(),
        catalog_source,
        cached_reads: parts.cached_reads.clone(),
        sealer: Sealer::new(backends.session_store, &parts.limits),
        node: parts.node.clone(),
        sessions: parts.sessions.clone(),
        subscriptions: parts.subscriptions.clone(),
        admission: parts.admission.clone(),
        shutdown: parts.shutdown.clone(),
        telemetry: parts.telemetry.clone(),
        limits: parts.limits.clone(),
        owner: parts.clone(),
    }));

    let weak_parts = Arc::downgrade(&parts);
    parts.telemetry.observe(move || Some(weak_parts.upgrade()?.readings()));
    parts.start_own_tasks(&dispatcher, &tasks);
    let subscriptions = parts.subscriptions.clone();
    let hub_outage = parts.limits.hub_outage;
    tasks.spawn(async move {
        tokio::join!(
            notifier.repeat_owed(&subscriptions, hub_outage),
            notifier.probe_after_failures()
        );
    });
    parts.subscriptions.wait_briefly_for_hub().await;
    for task in extensions.tasks {
        tasks.spawn(task.run(parts.node.clone()));
    }
    Ok(Server { dispatcher, parts })
}

/// Spawns tasks that are dropped when the token is cancelled.
struct Tasks(CancellationToken);

impl Tasks {
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.0.clone().run_until_cancelled_owned(task));
    }
}

impl Parts {
    /// These tasks hold the dispatcher only weakly, or it could never be dropped.
    fn start_own_tasks(&self, dispatcher: &Arc<Dispatcher>, tasks: &Tasks) {
        let observer: Arc<dyn HubObserver> = dispatcher.clone();
        let follower = Follower {
            hub: self.node.hub().clone(),
            subscriptions: self.subscriptions.clone(),
            catalog: self.catalog.clone(),
            telemetry: self.telemetry.clone(),
            observer: Arc::downgrade(&observer),
        };
        tasks.spawn(follower.run());
        tasks.spawn(run_subscriber_hooks(Arc::downgrade(dispatcher), self.subscriptions.clone()));
        let subscriptions = self.subscriptions.clone();
        tasks.spawn(async move { subscriptions.remove_stalled_streams().await });
        let sessions = self.sessions.clone();
        tasks.spawn(async move { sessions.keep_up().await });
    }

    pub(super) fn mcp_service(&self, dispatcher: &Arc<Dispatcher>) -> McpService {
        McpService {
            dispatcher: dispatcher.clone(),
            sessions: self.sessions.clone(),
            admission: self.admission.clone(),
            limits: self.limits.clone(),
        }
    }

    pub(super) fn http_server(&self, dispatcher: &Arc<Dispatcher>) -> Arc<HttpServer> {
        Arc::new(HttpServer {
            mcp: self.mcp_service(dispatcher),
            policy: self.policy.clone(),
            catalog: self.catalog.clone(),
            hub: self.node.hub().clone(),
            shutdown: self.shutdown.clone(),
            telemetry: self.telemetry.clone(),
        })
    }

    pub(super) fn probes(&self) -> Probes {
        Probes {
            subscriptions: self.subscriptions.clone(),
            shutdown: self.shutdown.clone(),
            health: self.health.clone(),
        }
    }

    pub(super) fn drain(&self) -> Drain {
        Drain {
            shutdown: self.shutdown.clone(),
            subscriptions: self.subscriptions.clone(),
            admission: self.admission.clone(),
            limits: self.limits.clone(),
        }
    }

    fn readings(&self) -> Readings {
        let statistics = self.subscriptions.statistics();
        Readings {
            streams: statistics.streams,
            subscriptions: statistics.subscriptions,
            requests: self.admission.requests_in_flight(),
            cache_bytes: self.cached_reads.size(),
            is_hub_connected: self.subscriptions.is_connected(),
            notifications_sent: statistics.sent,
            notifications_merged: statistics.merged,
            notifications_replayed: statistics.replayed,
            hub_gaps: statistics.gaps,
        }
    }
}
