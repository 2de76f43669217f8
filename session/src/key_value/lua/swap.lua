-- Replaces a value if it is as expected. Returns the format version of what is stored, and 1 if it
-- was replaced. Each optional value is passed as a flag and its bytes.
local VERSION = 1
local value_key, key, ttl = KEYS[3], ARGV[1], tonumber(ARGV[6])
local expected = ARGV[2] == '1' and VERSION .. ' ' .. ARGV[3]
local value = ARGV[4] == '1' and VERSION .. ' ' .. ARGV[5]

local current = redis.call('GET', value_key)
if current then
  local version = tonumber(string.match(current, '^(%d+) ')) or 0
  if version ~= VERSION then
    return {version, 0}
  end
end
if current ~= expected then
  return {VERSION, 0}
end

-- Redis expires the values, but not their entries in the index. Each write removes more of those
-- than it adds, so they do not pile up in a namespace that is never listed.
local expired = redis.call('ZRANGE', by_expiry, '-inf', integer(now), 'BYSCORE', 'LIMIT', 0, 16)
for _, expired_key in ipairs(expired) do
  remove_from_index(expired_key)
end

if value then
  local expires_at = integer(now + ttl)
  redis.call('SET', value_key, value, 'PXAT', expires_at)
  redis.call('ZADD', by_name, 0, key)
  redis.call('ZADD', by_expiry, expires_at, key)
else
  redis.call('DEL', value_key)
  remove_from_index(key)
end

-- The index outlives its last value by a second, so that neither set can expire before it.
local last = redis.call('ZRANGE', by_expiry, -1, -1, 'WITHSCORES')
if last[2] then
  local index_ttl = integer(math.max(last[2] - now, 0) + 1000)
  redis.call('PEXPIRE', by_name, index_ttl)
  redis.call('PEXPIRE', by_expiry, index_ttl)
end
return {VERSION, 1}
