-- Runs the action named by ARGV[2] on a session. Returns nil if there is no such session, and
-- otherwise its format version, the action's result, the number of changes on this process, and by
-- how many bytes the session has grown.
local session = KEYS[1]
-- This is the field that counts the session's changes on this Redis process.
local changes_field = ARGV[1]
local BYTES_FIELD = 'bytes:1'
local FIELD_BYTES = 96
local DONE = 0
local CONFLICT = -1
local LIMIT_REACHED = -2
local actions = {}

local record = redis.call('HGET', session, 'record')
if not record then
  return nil
end
local version = tonumber(string.match(record, '^%d+')) or 0
if version ~= 1 then
  return {version, false, 0, 0}
end

local function get(field)
  return redis.call('HGET', session, field)
end

-- Sets a field, or removes it if the value is false, and notes what that adds to the session's size.
local growth = 0
local function put(field, value, current)
  -- The part of a name before the colon is among the FIELD_BYTES.
  local overhead = FIELD_BYTES + #field - (string.find(field, ':', 1, true) or #field)
  growth = growth + (value and overhead + #value or 0) - (current and overhead + #current or 0)
  if value then
    redis.call('HSET', session, field, value)
  else
    redis.call('HDEL', session, field)
  end
end

local function count_change()
  redis.call('HINCRBY', session, changes_field, 1)
end

-- Adds one to a counter and returns true, unless the counter has reached its limit.
local function try_increment(counter, limit)
  if tonumber(get(counter) or 0) >= tonumber(limit) then
    return false
  end
  redis.call('HINCRBY', session, counter, 1)
  return true
end

function actions.subscribe(key, uri, since, limit)
  local current = get('uri:' .. key)
  if not current then
    if not try_increment('subscriptions', limit) then
      return LIMIT_REACHED
    end
    put('since:' .. key, since, false)
  end
  put('uri:' .. key, uri, current)
  count_change()
  return DONE
end

function actions.unsubscribe(key)
  local current = get('uri:' .. key)
  if current then
    put('uri:' .. key, false, current)
    put('since:' .. key, false, get('since:' .. key))
    redis.call('HINCRBY', session, 'subscriptions', -1)
    count_change()
  end
  return DONE
end

-- Sets fields of the record, given as names and values in turn.
function actions.set_fields(...)
  local changes = {...}
  local fields = cjson.decode(string.sub(record, 3))
  for index = 1, #changes, 2 do
    fields[changes[index]] = changes[index + 1]
  end
  put('record', '1 ' .. cjson.encode(fields), record)
  count_change()
  return DONE
end

function actions.open_stream()
  return redis.call('HINCRBY', session, 'stream', 1)
end

-- Each optional value is passed as a flag and its bytes.
function actions.swap_value(name, has_expected, expected, has_value, value, limit)
  local field = 'value:' .. name
  local current = get(field)
  if current ~= (has_expected == '1' and expected) then
    return CONFLICT
  elseif has_value == '1' then
    if not current and not try_increment('values', limit) then
      return LIMIT_REACHED
    end
    put(field, value, current)
    count_change()
  elseif current then
    put(field, false, current)
    redis.call('HINCRBY', session, 'values', -1)
    count_change()
  end
  return DONE
end

function actions.value(name)
  return get('value:' .. name)
end

function actions.snapshot()
  local subscriptions = {}
  local names = {}
  local is_inherited = not get(changes_field)
  for _, field in ipairs(redis.call('HKEYS', session)) do
    local kind, name = string.match(field, '^(%l+):(.*)')
    if kind == 'uri' then
      subscriptions[#subscriptions + 1] = {name, get(field), get('since:' .. name)}
    elseif kind == 'value' then
      names[#names + 1] = name
    elseif kind == 'changes' and field ~= changes_field then
      is_inherited = true
    end
  end
  return {tonumber(get('stream') or 0), subscriptions, names, is_inherited and 1 or 0}
end

function actions.delete()
  return redis.call('DEL', session)
end

local result = actions[ARGV[2]](unpack(ARGV, 3))
if growth ~= 0 then
  redis.call('HINCRBY', session, BYTES_FIELD, growth)
end
return {version, result, tonumber(get(changes_field) or 0), growth}
