-- Keeps the topic alive. Returns its position, and the log's entries, newest first, back to the
-- one with the message after `after`; none if that is negative.
local after = tonumber(ARGV[6])
redis.call('EXPIRE', log, ttl)

local entries = {}
while after >= 0 and after < sequence do
  local page = redis.call('LRANGE', log, -#entries - 100, -#entries - 1)
  for index = #page, 1, -1 do
    entries[#entries + 1] = page[index]
    local first = tonumber(string.match(page[index], '^[12] %x+%-(%d+)'))
    if first and first <= after + 1 then
      return {epoch, sequence, entries}
    end
  end
  if #page < 100 then
    break
  end
end
return {epoch, sequence, entries}
