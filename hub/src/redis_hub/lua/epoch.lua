-- Starts every hub script. It reads the topic's position, and begins a new epoch if writes may have
-- been lost.
local state_key, log_key = KEYS[1], KEYS[2]
local run_id = ARGV[1]
local new_epoch = ARGV[2]
-- This is an epoch that the caller knows to have lost writes, '*' for any, or '' for none.
local epoch_to_replace = ARGV[3]
local ttl = ARGV[4]
local demotion_seconds = tonumber(ARGV[5])

local stored = redis.call('HMGET', state_key, 'epoch', 'sequence', 'process', 'bytes', 'unsettled')
local epoch = stored[1]
local sequence = tonumber(stored[2])
local process_changed = stored[3] ~= run_id
local log_bytes = tonumber(stored[4])
local next_bump_at = stored[5]

local bump_epoch = not (epoch and sequence and log_bytes) or process_changed
  or epoch_to_replace == epoch or epoch_to_replace == '*'

-- A replaced primary accepts writes until it is demoted, from publishers that may exit before they
-- learn of the failover. So one more epoch begins when that time is over.
if demotion_seconds > 0 and epoch and process_changed then
  redis.call('HSET', state_key, 'unsettled', redis.call('TIME')[1] + demotion_seconds)
elseif next_bump_at and tonumber(redis.call('TIME')[1]) >= tonumber(next_bump_at) then
  redis.call('HDEL', state_key, 'unsettled')
  bump_epoch = true
end

if bump_epoch then
  epoch = new_epoch
  sequence = 0
  log_bytes = 0
  redis.call('DEL', log_key)
  redis.call('HSET', state_key, 'epoch', epoch, 'sequence', 0, 'process', run_id, 'bytes', 0)
end
redis.call('EXPIRE', state_key, ttl)
