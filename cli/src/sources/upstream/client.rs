//! The HTTP clients that call upstreams.

use std::collections::HashMap;

use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Proxy, Url};

use crate::config::UpstreamConfig;

const MAX_REDIRECTS: usize = 5;

/// Returns a client for each of `configs`. Those with the same proxy share their connections.
pub fn for_each(configs: &[UpstreamConfig]) -> anyhow::Result<Vec<Client>> {
    let needs_tls = configs.iter().any(UpstreamConfig::needs_tls);
    let mut by_proxy = HashMap::new();
    for UpstreamConfig { proxy, .. } in configs {
        if !by_proxy.contains_key(proxy) {
            by_proxy.insert(proxy, build(proxy.as_ref(), needs_tls)?);
        }
    }
    Ok(configs.iter().map(|config| by_proxy[&config.proxy].clone()).collect())
}

fn build(proxy: Option<&Url>, needs_tls: bool) -> anyhow::Result<Client> {
    let mut client = crate::http::client(needs_tls)?
        .redirect(Policy::custom(follow_within_origin))
        .referer(false)
        // A proxy in the environment would be handed internal addresses and their keys.
        .no_proxy();
    if let Some(url) = proxy {
        client = client.proxy(Proxy::all(url.clone()).map_err(reqwest::Error::without_url)?);
    }
    Ok(client.build()?)
}

/// Another origin is not followed to, since it would get the configured headers and the caller's name.
fn follow_within_origin(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    if attempt.previous().first().map(Url::origin) != Some(attempt.url().origin()) {
        attempt.stop()
    } else if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error(format!("more than {MAX_REDIRECTS} redirects"))
    } else {
        attempt.follow()
    }
}
