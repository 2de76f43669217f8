use std::time::Duration;

/// How long a test waits for anything. It is generous, because the machine may be busy.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// The result of one try of [`eventually`]: a `bool`, an `Option` or a `Result`.
pub trait Condition {
    /// What a success holds.
    type Output;

    /// Returns the value, or the reason why there is none yet.
    fn into_result(self) -> Result<Self::Output, String>;
}

impl Condition for bool {
    type Output = ();

    fn into_result(self) -> Result<(), String> {
        if self { Ok(()) } else { Err("false".into()) }
    }
}

impl<T> Condition for Option<T> {
    type Output = T;

    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(|| "None".into())
    }
}

impl<T, E: std::fmt::Debug> Condition for Result<T, E> {
    type Output = T;

    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| format!("{error:?}"))
    }
}

/// Tries until `attempt` gives `true`, `Some` or `Ok`. Panics after [`DEADLINE`], naming `what`.
pub async fn eventually<C: Condition, F: Future<Output = C>>(
    what: &str,
    mut attempt: impl FnMut() -> F,
) -> C::Output {
    let mut last = String::from("no answer");
    let tries = tokio::time::timeout(DEADLINE, async {
        loop {
            match attempt().await.into_result() {
                Ok(value) => return value,
                Err(reason) => last = reason,
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
    tries.await.unwrap_or_else(|_| panic!("timed out waiting until {what}; last result: {last}"))
}

/// Awaits `future`. Panics after [`DEADLINE`], naming `what`.
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(DEADLINE, future).await;
    result.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}
