-- Runs the action named by ARGV[2] on the ledger, which counts the bytes of each session, each
-- subject and each tenant. It is one hash, so that all of it is in one slot and expires together.
local ledger = KEYS[1]
local ttl_seconds = ARGV[1]
local now = tonumber(redis.call('TIME')[1])
-- These are how many bytes must stay free for each byte that an account holds.
local TENANT_MARGIN, SUBJECT_MARGIN = 1, 3
local NO_ACCOUNT = '-'
local DONE = -1
local UNKNOWN_SESSION = -2
local actions = {}

local function get(field)
  return redis.call('HGET', ledger, field)
end

local function get_number(field)
  return tonumber(get(field) or 0)
end

-- Adds to a counter and returns it. A counter at zero has no field, and so an empty ledger no key.
local function add(field, amount)
  local count = redis.call('HINCRBY', ledger, field, string.format('%d', amount))
  if count == 0 then
    redis.call('HDEL', ledger, field)
  end
  return count
end

local function account_field(name)
  return name == '' and NO_ACCOUNT or 'account:' .. string.sub(redis.sha1hex(name), 1, 20)
end

local function read_entry(id)
  local stored = get('session:' .. id)
  return stored and cjson.decode(stored)
end

local function write_entry(id, entry)
  redis.call('HSET', ledger, 'session:' .. id, cjson.encode(entry), 'place:' .. entry.place, id)
end

local function count_bytes(entry, amount)
  entry.bytes = entry.bytes + amount
  for _, field in ipairs({'total', entry.tenant, entry.subject}) do
    if field ~= NO_ACCOUNT and amount ~= 0 then
      add(field, amount)
    end
  end
end

-- The last session takes the place of the one that goes, so that the places stay a plain array.
local function remove_entry(id, entry)
  count_bytes(entry, -entry.bytes)
  local last_place = 'place:' .. (add('sessions', -1) + 1)
  local last_id = get(last_place)
  local last_entry = read_entry(last_id)
  last_entry.place = entry.place
  write_entry(last_id, last_entry)
  redis.call('HDEL', ledger, 'session:' .. id, last_place)
  if not get('sessions') then
    redis.call('DEL', ledger)
  end
end

-- Unless the budget is fixed, sessions get two fifths of maxmemory. With the allocator's rounding
-- that is up to a half.
local function budget(bytes, is_fixed)
  local info = is_fixed == '0' and redis.pcall('INFO', 'memory')
  local maxmemory = type(info) == 'string' and tonumber(string.match(info, '\nmaxmemory:(%d+)'))
  return maxmemory and maxmemory > 0 and maxmemory * 0.4 or tonumber(bytes)
end

-- Counts more bytes for a session. The owner is needed only for one that is not yet in the ledger.
-- If there is no room, it returns the most that the owner could ever hold.
function actions.charge(id, bytes, budget_bytes, is_budget_fixed, tenant, subject)
  bytes = tonumber(bytes)
  local entry = read_entry(id)
  if not entry and not tenant then
    return UNKNOWN_SESSION
  end
  entry = entry or {bytes = 0, tenant = account_field(tenant), subject = account_field(subject)}
  local all = budget(budget_bytes, is_budget_fixed)
  local free = all - get_number('total') - bytes
  local function is_over(account, margin)
    return account ~= NO_ACCOUNT and (get_number(account) + bytes) * margin > free
  end
  if is_over(entry.tenant, TENANT_MARGIN) or is_over(entry.subject, SUBJECT_MARGIN) then
    local margin = entry.subject == NO_ACCOUNT and TENANT_MARGIN or SUBJECT_MARGIN
    return math.floor(all / (margin + 1))
  end
  entry.place = entry.place or add('sessions', 1)
  entry.changed_at = now
  count_bytes(entry, bytes)
  write_entry(id, entry)
  return DONE
end

function actions.refund(id, bytes)
  local entry = read_entry(id)
  if entry then
    entry.changed_at = now
    count_bytes(entry, -math.min(tonumber(bytes), entry.bytes))
    write_entry(id, entry)
  end
  return DONE
end

function actions.remove(id)
  local entry = read_entry(id)
  if entry then
    remove_entry(id, entry)
  end
  return DONE
end

-- Returns the next sessions to audit, each with the time of its last change. It leaves out those
-- changed so lately that the write which was paid for may still be on its way. Going from the last
-- place to the first, it misses none when another is removed.
function actions.next_to_audit(most, quiet_seconds)
  local sessions = get_number('sessions')
  local place = math.min(get_number('audited'), sessions + 1)
  local due = {}
  for _ = 1, math.min(tonumber(most), sessions) do
    place = place > 1 and place - 1 or sessions
    local id = get('place:' .. place)
    local changed_at = read_entry(id).changed_at
    if now - changed_at >= tonumber(quiet_seconds) then
      due[#due + 1] = {id, changed_at}
    end
  end
  if sessions > 0 then
    redis.call('HSET', ledger, 'audited', place)
  end
  return due
end

-- Takes what an audit found, as an id, a time and a size in turn. A size of 0 removes a session.
function actions.correct(...)
  local found = {...}
  for index = 1, #found, 3 do
    local id, changed_at, bytes = found[index], tonumber(found[index + 1]), tonumber(found[index + 2])
    local entry = read_entry(id)
    local is_unchanged = entry and entry.changed_at == changed_at
    if is_unchanged and bytes == 0 then
      remove_entry(id, entry)
    elseif is_unchanged and bytes ~= entry.bytes then
      count_bytes(entry, bytes - entry.bytes)
      write_entry(id, entry)
    end
  end
  return DONE
end

local result = actions[ARGV[2]](unpack(ARGV, 3))
redis.call('EXPIRE', ledger, ttl_seconds)
return result
