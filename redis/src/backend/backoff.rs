use std::time::Duration;

/// Pauses that double up to a ceiling, with jitter so that nodes do not retry in step.
#[derive(Clone, Debug)]
pub struct Backoff {
    next: Duration,
    ceiling: Duration,
}

impl Backoff {
    /// Starts at a few tens of milliseconds.
    pub fn up_to(ceiling: Duration) -> Self {
        Self { next: Duration::from_millis(40).min(ceiling), ceiling }
    }

    /// How long to wait before the next attempt.
    pub fn pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.next = (self.next * 2).min(self.ceiling);
        pause
    }
}
