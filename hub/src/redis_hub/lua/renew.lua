-- Extends the topic's life. Returns its position, and the envelopes that hold the messages after
-- the sequence number `after`, newest first. A negative `after` asks for none.
local PAGE_SIZE = 100
local after = tonumber(ARGV[6])
redis.call('EXPIRE', log_key, ttl)

local envelopes = {}
while after >= 0 and after < sequence do
  local page = redis.call('LRANGE', log_key, -#envelopes - PAGE_SIZE, -#envelopes - 1)
  for index = #page, 1, -1 do
    envelopes[#envelopes + 1] = page[index]
    local first_sequence = tonumber(string.match(page[index], '^[12] %x+%-(%d+)'))
    if first_sequence and first_sequence <= after + 1 then
      return {epoch, sequence, envelopes}
    end
  end
  if #page < PAGE_SIZE then
    break
  end
end
return {epoch, sequence, envelopes}
