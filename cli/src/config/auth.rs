//! Who may call: `[[token]]`, `[jwt]`, `anonymous` and `publish_token`.

use std::collections::HashSet;

use mcpcast::Caller;
use mcpcast::auth::{Jwt, StaticTokens};

use super::Secret;
use super::reader::{Result, Table};
use super::value::Positive;

/// The ways in which a caller is admitted.
pub struct Auth {
    /// Whether a request may come with no token.
    pub anonymous: bool,
    /// The bearer token of `POST /publish`.
    pub publish_token: Option<Secret>,
    /// `None` when there is no `[[token]]`.
    pub tokens: Option<StaticTokens>,
    /// `None` when there is no `[jwt]`.
    pub jwt: Option<Jwt>,
}

impl Auth {
    pub(super) fn read(top: &mut Table<'_>) -> Result<Self> {
        let anonymous = top.get("anonymous")?.unwrap_or(false);
        let publish_token: Option<Secret> = top.get("publish_token")?;
        let mut used_secrets: HashSet<_> = publish_token.iter().cloned().collect();
        let mut tokens = None;
        for (Secret(secret), caller) in
            top.each("token", |table| read_token(table, &mut used_secrets))?
        {
            tokens = Some(tokens.unwrap_or_else(StaticTokens::new).token(secret, caller));
        }
        let jwt = read_jwt(top.table("jwt")?)?;
        Ok(Self { anonymous, publish_token, tokens, jwt })
    }

    /// Whether there is any way for a caller to authenticate.
    pub fn checks_tokens(&self) -> bool {
        self.tokens.is_some() || self.jwt.is_some()
    }
}

fn read_token(
    mut table: Table<'_>,
    used_secrets: &mut HashSet<Secret>,
) -> Result<(Secret, Caller)> {
    let secret = table.get::<Secret>("secret")?;
    let subject = table.get::<String>("subject")?;
    let tenant = table.get::<String>("tenant")?;
    let scopes = table.list::<String>("scopes")?.unwrap_or_default();
    table.finish()?;

    let secret = table.require("secret", secret)?;
    if !used_secrets.insert(secret.clone()) {
        let problem =
            "is also the secret of another [[token]], or publish_token; each needs its own";
        return Err(table.error("secret", problem));
    }
    let mut caller = Caller::new(table.require("subject", subject)?).with_scopes(scopes);
    if let Some(tenant) = tenant {
        caller = caller.with_tenant(tenant);
    }
    Ok((secret, caller))
}

fn read_jwt(mut table: Table<'_>) -> Result<Option<Jwt>> {
    let issuer = table.get::<String>("issuer")?;
    let audience = table.get::<String>("audience")?;
    let audience_claim = table.get::<String>("audience_claim")?;
    let jwks_url = table.get::<String>("jwks_url")?;
    let tenant_claim = table.get::<String>("tenant_claim")?;
    let scope_claim = table.get::<String>("scope_claim")?;
    let scope_prefix = table.get::<String>("scope_prefix")?;
    let advertise_scopes = table.list::<String>("advertise_scopes")?.unwrap_or_default();
    let refresh = table.get("refresh_ms")?.map(|Positive(interval)| interval);
    table.finish()?;
    if !table.is_used() {
        return Ok(None);
    }

    let issuer = table.require("issuer", issuer)?;
    let audience = table.require("audience", audience)?;
    let mut jwt = match jwks_url {
        Some(url) => Jwt::with_jwks(&issuer, &audience, &url)
            .map_err(|error| table.error("jwks_url", error))?,
        None => Jwt::discover(&issuer, &audience).map_err(|error| table.error("issuer", error))?,
    };
    if let Some(claim) = audience_claim {
        jwt = jwt.audience_claim(claim);
    }
    if let Some(claim) = tenant_claim {
        jwt = jwt.tenant_claim(claim);
    }
    if let Some(claim) = scope_claim {
        jwt = jwt.scope_claim(claim);
    }
    if let Some(prefix) = scope_prefix {
        jwt = jwt.scope_prefix(prefix);
    }
    if let Some(interval) = refresh {
        jwt = jwt.refresh_every(interval);
    }
    Ok(Some(jwt.advertise_scopes(advertise_scopes)))
}
