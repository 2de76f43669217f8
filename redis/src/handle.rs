use std::{fmt, str::FromStr, sync::Arc};

use crate::{
    Error,
    backend::{Client, Connection},
    router::Router,
    settings::{Settings, check_prefix},
};

/// A Redis deployment and a key prefix. Clones are cheap, and share one connection per server.
///
/// | URL | |
/// | --- | --- |
/// | `redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]` | one server, proxy or Cluster member |
/// | `redis+sentinel://[LOGIN@]HOST,HOST/NAME[/DB]` | Sentinel |
/// | `redis+cluster://[LOGIN@]HOST,HOST` | Cluster |
///
/// `rediss` in place of `redis` means TLS. The options, after `?`, are `prefix`, `ca`, `cert`,
/// `key`, `sentinel_user` and `sentinel_password`. `Display` and `Debug` leave out the login.
#[derive(Clone)]
pub struct Redis {
    pub(crate) router: Arc<Router>,
    prefix: Arc<str>,
}

impl Redis {
    /// Checks the URL. Connections are made when they are first needed, and again after a failure.
    pub fn new(url: &str) -> Result<Self, Error> {
        let settings = Settings::parse(url)?;
        Ok(Self { prefix: settings.prefix.as_str().into(), router: Router::new(settings).into() })
    }

    /// Replaces the prefix of every key and channel, so that several services can share a Redis.
    pub fn with_prefix(self, prefix: &str) -> Result<Self, Error> {
        check_prefix(prefix)?;
        Ok(Self { prefix: prefix.into(), ..self })
    }

    /// Returns the prefix of every key and channel, which is `mcpcast` by default.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// Checks that Redis answers and accepts the login.
    pub async fn ping(&self) -> Result<(), Error> {
        let ping =
            |mut connection: Connection| async move { connection.query(&redis::cmd("PING")).await };
        Client::new(self.clone()).run(&self.prefix, ping).await
    }
}

impl FromStr for Redis {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self, Error> {
        Self::new(url)
    }
}

impl fmt::Display for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.router.settings().fmt(f)
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis")
            .field("at", &self.to_string())
            .field("prefix", &self.prefix)
            .finish()
    }
}
