-- Starts each script that uses a namespace's index: one sorted set of its keys by name, and one by
-- the time at which they expire.
local by_name, by_expiry = KEYS[1], KEYS[2]

-- Permissions are checked first, because a refusal halfway would leave a partial write, and because
-- Redis 7.0 does not say which command it refused a script.
local needed = {
  {'zadd', by_name, 0, ''},
  {'zrem', by_name, ''},
  {'zrange', by_name, 0, 0},
  {'zscore', by_expiry, ''},
}
local refused = {}
for _, command in ipairs(needed) do
  if not redis.acl_check_cmd(unpack(command)) then
    refused[#refused + 1] = '+' .. command[1]
  end
end
if #refused > 0 then
  return redis.error_reply('NOPERM the key-value store needs ' .. table.concat(refused, ' '))
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function remove_from_index(key)
  redis.call('ZREM', by_name, key)
  redis.call('ZREM', by_expiry, key)
end

-- Lua may write a large number with an exponent, which Redis refuses as a time.
local function integer(number)
  return string.format('%d', number)
end
