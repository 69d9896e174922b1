package rabbitqueue

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/purlin/purlin/delayqueue/internal/core"
)

const (
	// prefix starts every exchange and queue, and carries the layout's version.
	prefix = "purlin.delay.v1."

	// parking is an exchange, and its queue, for messages that come out of the
	// cascade to find their own queue gone. Left with no route, they would stall
	// their last level for everyone.
	parking = prefix + "parking"

	tick      = 100 * time.Millisecond
	delayBits = 24 // the cascade reaches 2^24 ticks, about 19 days

	// slack keeps the moment between setting a due time and publishing from
	// turning a round 1 s into 0.9 s and a wait in the consumer.
	slack = 5 * time.Millisecond

	// deliveryLimit is the broker's backstop for a message whose consumers die
	// before they can count its crashes themselves.
	deliveryLimit = 20

	digits = "0123456789abcdef"
)

// topology is the exchanges and queues that one named queue uses.
//
// A routing key is the delay's digits, highest first, and then the address.
// Each level's exchange looks at its own digit: 0 passes the message to the
// level below, and any other puts it in a queue that dead-letters it there.
//
// A sender knows the first of those queues, and spares the broker the topic
// match by publishing to a fanout exchange of the same name. The default
// exchange would not do, since it needs the routing key for itself.
type topology struct {
	radix, digitBits int
	levels           []string // exchanges, from the lowest digit up
	exit             string   // the exchange below the lowest level

	address          string // the name as one word that no pattern can mistake
	work, dead, lock string
}

func newTopology(name string, radix int) (*topology, error) {
	if !slices.Contains([]int{2, 4, 8, 16}, radix) {
		return nil, core.Invalid("Radix is %d, want 2, 4, 8 or 16", radix)
	}
	cascade := fmt.Sprintf("%sradix%d.", prefix, radix)
	sum := sha256.Sum256([]byte(name))
	t := &topology{
		radix: radix, digitBits: bits.TrailingZeros(uint(radix)),
		exit: cascade + "exit", address: hex.EncodeToString(sum[:12]),
	}
	for level := range delayBits / t.digitBits {
		t.levels = append(t.levels, fmt.Sprintf("%slevel%d", cascade, level))
	}
	own := prefix + legible(name) + "." + t.address
	t.work, t.dead, t.lock = own+".work", own+".dead", own+".lock"
	return t, nil
}

// legible is for people who read the list of queues; the address tells names
// apart. It is short because the broker makes file names of queue names.
func legible(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name[:min(len(name), 48)])
}

// route returns where to publish a message that is due in d. It rounds down,
// and stops at the cascade's reach: the consumer sees to the rest.
func (t *topology) route(d time.Duration) (exchange, key string) {
	ticks := min((d+slack)/tick, 1<<delayBits-1)
	if ticks <= 0 {
		return "", t.work
	}
	words := make([]byte, 0, 2*delayBits)
	for level := range slices.Backward(t.levels) {
		words = append(words, digits[int(ticks>>(level*t.digitBits))%t.radix], '.')
	}
	highest := (bits.Len(uint(ticks)) - 1) / t.digitBits
	return t.queue(highest, int(ticks>>(highest*t.digitBits))), string(words) + t.address
}

// queue names the queue for a digit at a level.
func (t *topology) queue(level, digit int) string {
	return t.levels[level] + "." + strconv.Itoa(digit)
}

// pattern matches the routing keys that have the given digit at a level.
func (t *topology) pattern(level, digit int) string {
	return strings.Repeat("*.", len(t.levels)-1-level) + digits[digit:digit+1] + strings.Repeat(".*", level+1)
}

// wait is how long a digit at a level stands for.
func (t *topology) wait(level, digit int) time.Duration {
	return time.Duration(digit<<(level*t.digitBits)) * tick
}

// declare makes everything exist, from the end of a message's path to its
// start, so that nothing is ever routed to a place that is missing.
func (t *topology) declare(ch *amqp.Channel) error {
	d := declarer{ch: ch}
	d.exchange(parking, amqp.ExchangeFanout, nil)
	d.queue(parking, keeping())
	d.bind(parking, "", parking)
	d.exchange(t.exit, amqp.ExchangeTopic, amqp.Table{"alternate-exchange": parking})
	d.own(t)
	d.bind(t.work, strings.Repeat("*.", len(t.levels))+t.address, t.exit)

	below := t.exit
	for level, exchange := range t.levels {
		d.exchange(exchange, amqp.ExchangeTopic, nil)
		d.note(ch.ExchangeBind(below, t.pattern(level, 0), exchange, true, nil))
		for digit := 1; digit < t.radix; digit++ {
			queue, args := t.queue(level, digit), forwarding(below)
			args["x-message-ttl"] = t.wait(level, digit).Milliseconds()
			d.queue(queue, args)
			d.bind(queue, t.pattern(level, digit), exchange)
			d.exchange(queue, amqp.ExchangeFanout, nil)
			d.bind(queue, "", queue)
		}
		below = exchange
	}
	return d.finish(t)
}

// declareOwn declares the work and dead-letter queues, without the cascade.
func (t *topology) declareOwn(ch *amqp.Channel) error {
	d := declarer{ch: ch}
	d.own(t)
	return d.finish(t)
}

// forwarding describes a queue that dead-letters without loss. Unless overflow
// is reject-publish, the broker quietly falls back to at-most-once.
func forwarding(exchange string) amqp.Table {
	return amqp.Table{
		"x-queue-type":           "quorum",
		"x-dead-letter-exchange": exchange,
		"x-dead-letter-strategy": "at-least-once",
		"x-overflow":             "reject-publish",
	}
}

// keeping describes a queue that people browse. Each look is a delivery, and by
// default RabbitMQ 4 drops a message after 21; to 3.10, its -1 for "no limit" is a limit.
func keeping() amqp.Table {
	return amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": int32(math.MaxInt32)}
}

// declarer sends declarations without waiting, so that hundreds take one round trip.
type declarer struct {
	ch  *amqp.Channel
	err error
}

func (d *declarer) own(t *topology) {
	d.queue(t.dead, keeping())
	args := forwarding("")
	args["x-dead-letter-routing-key"] = t.dead
	args["x-delivery-limit"] = int32(deliveryLimit)
	d.queue(t.work, args)
}

func (d *declarer) exchange(name, kind string, args amqp.Table) {
	d.note(d.ch.ExchangeDeclare(name, kind, true, false, false, true, args))
}

func (d *declarer) queue(name string, args amqp.Table) {
	_, err := d.ch.QueueDeclare(name, true, false, false, true, args)
	d.note(err)
}

func (d *declarer) bind(queue, pattern, exchange string) {
	d.note(d.ch.QueueBind(queue, pattern, exchange, true, nil))
}

func (d *declarer) note(err error) {
	if d.err == nil {
		d.err = err
	}
}

// finish asks a question, whose answer comes after all that was sent before it.
func (d *declarer) finish(t *topology) error {
	_, err := count(d.ch, t.work)
	return cmp.Or(d.err, err)
}

// count returns how many messages in a queue are ready for a consumer.
func count(ch *amqp.Channel, queue string) (int, error) {
	state, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	return state.Messages, err
}
