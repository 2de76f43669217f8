-- Numbers a batch of messages, logs it and sends it. Returns the position before the batch.
local command, channel, count, body = ARGV[6], ARGV[7], ARGV[8], ARGV[9]
local most_entries, most_bytes = tonumber(ARGV[10]), tonumber(ARGV[11])
local version = ARGV[12]

local envelope = string.format('%s %s-%d\n', version, epoch, sequence + 1) .. body
local entries = redis.call('RPUSH', log, envelope)
redis.call('EXPIRE', log, ttl)
-- The log may have been evicted without the count of its bytes.
bytes = (entries > 1 and bytes or 0) + #envelope
while entries > 0 and (entries > most_entries or bytes > most_bytes) do
  bytes = bytes - #redis.call('LPOP', log)
  entries = entries - 1
end
redis.call('HSET', state, 'sequence', string.format('%d', sequence + count), 'bytes', bytes)
redis.call(command, channel, envelope)
return {epoch, sequence}
