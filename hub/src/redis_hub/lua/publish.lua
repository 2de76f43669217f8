-- Numbers a batch of messages, logs it and sends it. Returns the position before the batch.
local publish_command = ARGV[6]
local channel = ARGV[7]
local message_count = ARGV[8]
local body = ARGV[9]
local max_entries = tonumber(ARGV[10])
local max_bytes = tonumber(ARGV[11])
local version = ARGV[12]

local envelope = string.format('%s %s-%d\n', version, epoch, sequence + 1) .. body
local entries = redis.call('RPUSH', log_key, envelope)
redis.call('EXPIRE', log_key, ttl)
-- Redis may have evicted the log and kept the count of its bytes.
if entries == 1 then
  log_bytes = 0
end
log_bytes = log_bytes + #envelope
while entries > 0 and (entries > max_entries or log_bytes > max_bytes) do
  log_bytes = log_bytes - #redis.call('LPOP', log_key)
  entries = entries - 1
end

local last_sequence = string.format('%d', sequence + message_count)
redis.call('HSET', state_key, 'sequence', last_sequence, 'bytes', log_bytes)
redis.call(publish_command, channel, envelope)
return {epoch, sequence}
