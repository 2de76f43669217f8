//! Fuzzes what arrives from Redis, which is an envelope or a plain `PUBLISH`.

#![no_main]

use mcpcast::fuzzing::hub_payload;
use mcpcast::hub::TraceContext;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    hub_payload(bytes);
    let Some(messages) = mcpcast::hub::decode_envelope(bytes.to_vec().into()) else { return };
    let first = messages[0].position.unwrap();
    for (index, message) in (0..).zip(&messages) {
        let position = message.position.unwrap();
        assert_eq!((position.epoch, position.sequence - index), (first.epoch, first.sequence));
        if let Some(trace) = &message.trace {
            let rebuilt = TraceContext::new(trace.traceparent(), trace.tracestate());
            assert_eq!(rebuilt.as_ref(), Some(trace));
        }
        hub_payload(&message.payload);
    }
});
