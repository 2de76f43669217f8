-- Lists up to `wanted` live keys from `start` on, and removes the expired ones that it passes.
-- Returns the live keys, and the key after which to go on, or nil at the end of the index.
local start, wanted, max_examined = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local candidates = redis.call('ZRANGE', by_name, start, '+', 'BYLEX', 'LIMIT', 0, max_examined)
local live = {}
for index, key in ipairs(candidates) do
  if tonumber(redis.call('ZSCORE', by_expiry, key) or 0) > now then
    live[#live + 1] = key
  else
    remove_from_index(key)
  end
  if #live == wanted or index == max_examined then
    return {live, key}
  end
end
return {live, false}
