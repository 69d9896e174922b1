-- Stores a batch of at most CHUNK votes. It runs after board.lua and voters.lua.
--
-- KEYS[7]   the number of the sender's last batch
-- ARGV[2]   HalfLife in ms
-- ARGV[3]   Capacity
-- ARGV[4]   MinVoters
-- ARGV[5]   RecentVoters
-- ARGV[6]   how many terms a voter counts for in an hour
-- ARGV[7]   this batch's number
-- ARGV[8]   how long ago its votes were cast, in ms
-- ARGV[9…]  pairs of a term and its ballot: the term's hash, and then its voters
--
-- Reply: "stored", or "forgot" if voters were forgotten early to make room.
local half_life, capacity, min_voters = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local age = tonumber(ARGV[8])
local log, LN2 = math.log, math.log(2)

-- Stands for a term's voters once it has enough: they need not be kept.
local SHOWN = '+'

-- log_add returns log2(2^a + 2^b). It does not swap them: miniredis's Lua gets
-- "a, b = b, a" wrong.
local function log_add(a, b)
  if a < b then
    return b + log(1 + 2 ^ (a - b)) / LN2
  end
  return a + log(1 + 2 ^ (b - a)) / LN2
end

local function add_voters(known, voters)
  for i = 1, #voters do
    if known == SHOWN then
      break
    end
    if not find(known, voters[i], 1, true) then
      known = known .. voters[i]
    end
    if #known >= min_voters * VOTER_BYTES then
      known = SHOWN
    end
  end
  return known
end

-- save writes terms with one command for each key.
local function save(entries)
  if #entries == 0 then
    return
  end
  local cast = int(now_ms() - age)
  local fields, ranking, weights, seen = {}, {}, {}, {}
  for i, e in ipairs(entries) do
    local score = decimal(e.score)
    local weight = e.weight == e.score and score or decimal(e.weight)
    fields[2 * i - 1], fields[2 * i] = e.term, score .. ' ' .. weight .. ' ' .. e.voters
    weights[2 * i - 1], weights[2 * i] = weight, e.term
    seen[2 * i - 1], seen[2 * i] = cast, e.term
    if e.voters == SHOWN then
      ranking[#ranking + 1] = score
      ranking[#ranking + 1] = e.term
    end
  end
  redis.call('HSET', TERMS, unpack(fields))
  redis.call('ZADD', WEIGHTS, unpack(weights))
  redis.call('ZADD', SEEN, 'GT', unpack(seen))
  if #ranking > 0 then
    redis.call('ZADD', RANKING, unpack(ranking))
  end
end

-- make_room is Space-Saving: once the room is used up, each newcomer evicts the
-- lightest term and adds that term's weight to its own. So junk evicts junk, and
-- a term that keeps getting votes climbs out of reach. It returns the newcomers
-- that stay.
--
-- Newcomers go in from the lightest up, so their weights come out in order too,
-- and the lightest of all is at the head of one of two queues.
local function make_room(newcomers, room)
  if #newcomers <= room then
    return newcomers
  end
  table.sort(newcomers, function(a, b)
    return a.score < b.score
  end)
  local lightest = redis.call('ZRANGE', WEIGHTS, 0, #newcomers - room - 1, 'WITHSCORES')
  local evicted, first = {}, 1
  for i = room + 1, #newcomers do
    local at = 2 * #evicted + 1
    local inherited = lightest[at] and lightest[at + 1] + 0
    if first < i and (not inherited or newcomers[first].weight < inherited) then
      inherited = newcomers[first].weight
      first = first + 1
    else
      evicted[#evicted + 1] = lightest[at]
    end
    newcomers[i].weight = log_add(newcomers[i].score, inherited)
  end
  remove(evicted)
  return { unpack(newcomers, first) }
end

local function count(terms, backers)
  local size = tidy()
  if size > capacity then -- it has been lowered
    remove(redis.call('ZRANGE', WEIGHTS, 0, size - capacity - 1))
    size = capacity
  end
  local now, clock_half_life = read_clock()
  if clock_half_life ~= half_life then
    redis.call('HSET', TERMS, '', decimal(now) .. ' ' .. int(now_ms()) .. ' ' .. ARGV[2])
  end

  local cast = now - age / half_life
  local stored, known, newcomers = redis.call('HMGET', TERMS, unpack(terms)), {}, {}
  for i = 1, #terms do
    local old, votes = stored[i], cast + log(#backers[i]) / LN2
    local e = { term = terms[i], score = votes, weight = votes, voters = '' }
    if old then
      local a = find(old, ' ', 1, true)
      local b = find(old, ' ', a + 1, true)
      e.score = log_add(sub(old, 1, a - 1) + 0, votes)
      e.weight = log_add(sub(old, a + 1, b - 1) + 0, votes)
      e.voters = sub(old, b + 1)
      known[#known + 1] = e
    else
      newcomers[#newcomers + 1] = e
    end
    e.voters = add_voters(e.voters, backers[i])
  end
  save(known)
  save(make_room(newcomers, capacity - size))
  for i = 1, 4 do
    redis.call('PEXPIRE', KEYS[i], ARGV[1])
  end
end

-- The receipt lasts MaxIdle, and an older batch has nothing left to add.
if age >= max_idle or tonumber(redis.call('GET', KEYS[7]) or 0) >= tonumber(ARGV[7]) then
  return 'stored'
end
redis.call('SET', KEYS[7], ARGV[7], 'PX', ARGV[1])

local forgot = turn_over(tonumber(ARGV[5]))
local terms, backers = admit(9, tonumber(ARGV[6]))
if #terms > 0 then
  count(terms, backers)
end
return forgot and 'forgot' or 'stored'
