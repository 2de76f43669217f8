-- Runs the action named by ARGV[1] on a session. Returns nil if there is no such session, and
-- otherwise its format version and the action's result.
local session = KEYS[1]
local DONE, CONFLICT, LIMIT_REACHED = 0, -1, -2
local actions = {}

local record = redis.call('HGET', session, 'record')
if not record then
  return nil
end
local version = tonumber(string.match(record, '^%d+')) or 0
if version ~= 1 then
  return {version, false}
end

local function get(field)
  return redis.call('HGET', session, field)
end

-- Counts one more of something, unless that would pass the limit.
local function admit(counter, limit)
  return tonumber(get(counter) or 0) < tonumber(limit) and redis.call('HINCRBY', session, counter, 1)
end

function actions.subscribe(key, uri, since, limit)
  if not get('uri:' .. key) then
    if not admit('subscriptions', limit) then
      return LIMIT_REACHED
    end
    redis.call('HSET', session, 'since:' .. key, since)
  end
  redis.call('HSET', session, 'uri:' .. key, uri)
  return DONE
end

function actions.unsubscribe(key)
  if redis.call('HDEL', session, 'uri:' .. key, 'since:' .. key) > 0 then
    redis.call('HINCRBY', session, 'subscriptions', -1)
  end
  return DONE
end

-- Sets fields of the record, given as names and values in turn.
function actions.set_fields(...)
  local fields, changes = cjson.decode(string.sub(record, 3)), {...}
  for index = 1, #changes, 2 do
    fields[changes[index]] = changes[index + 1]
  end
  redis.call('HSET', session, 'record', '1 ' .. cjson.encode(fields))
  return DONE
end

function actions.open_stream()
  return redis.call('HINCRBY', session, 'stream', 1)
end

-- An optional value comes as a flag and the bytes.
function actions.swap_value(name, expects, expected, sets, value, limit)
  local field = 'value:' .. name
  local current = get(field)
  if current ~= (expects == '1' and expected) then
    return CONFLICT
  elseif sets == '1' then
    if not current and not admit('values', limit) then
      return LIMIT_REACHED
    end
    redis.call('HSET', session, field, value)
  elseif current then
    redis.call('HDEL', session, field)
    redis.call('HINCRBY', session, 'values', -1)
  end
  return DONE
end

function actions.value(name)
  return get('value:' .. name)
end

function actions.snapshot()
  local subscriptions, names = {}, {}
  for _, field in ipairs(redis.call('HKEYS', session)) do
    local kind, name = string.match(field, '^(%l+):(.*)')
    if kind == 'uri' then
      subscriptions[#subscriptions + 1] = {name, get(field), get('since:' .. name)}
    elseif kind == 'value' then
      names[#names + 1] = name
    end
  end
  return {tonumber(get('stream') or 0), subscriptions, names}
end

function actions.delete()
  return redis.call('DEL', session)
end

return {version, actions[ARGV[1]](unpack(ARGV, 2))}
