-- Times are Unix milliseconds, and prices are cents.

CREATE TABLE users (
    id    $KEY PRIMARY KEY,
    phone $KEY NOT NULL UNIQUE, -- E.164
    name  $TEXT NOT NULL        -- what other people see
);

CREATE TABLE merchants (
    id            $KEY PRIMARY KEY,
    password_hash $KEY NOT NULL
);

CREATE TABLE products (
    id             $KEY PRIMARY KEY,
    category       $TEXT NOT NULL,
    name           $TEXT NOT NULL,
    picture        $TEXT NOT NULL,
    description    $TEXT NOT NULL,
    price          BIGINT NOT NULL CHECK (price >= 0),
    starting_stock INTEGER NOT NULL,
    stock          INTEGER NOT NULL,
    photo          $KEY NOT NULL DEFAULT '', -- shown in place of the picture, which is an emoji
    edition        $KEY NOT NULL DEFAULT '', -- changes with each of the merchant's edits
    CHECK (stock BETWEEN 0 AND starting_stock)
);

-- A product's latest upload. Its bytes are dropped once it is done or has failed.
CREATE TABLE uploads (
    product_id $KEY PRIMARY KEY,
    id         $KEY NOT NULL,
    status     $KEY NOT NULL CHECK (status IN ('waiting', 'working', 'done', 'failed')),
    tries      INTEGER NOT NULL,
    reason     $TEXT NOT NULL, -- why it failed
    original   $BLOB,
    FOREIGN KEY (product_id) REFERENCES products (id)
);

CREATE TABLE photos (
    id         $KEY PRIMARY KEY,
    product_id $KEY NOT NULL UNIQUE,
    jpeg       $BLOB NOT NULL,
    FOREIGN KEY (product_id) REFERENCES products (id)
);

-- One row. The lists are text, as sensitive.ReadWords reads it.
CREATE TABLE word_lists (
    id      INTEGER PRIMARY KEY,
    edition $KEY NOT NULL,    -- new with each change
    edited  INTEGER NOT NULL, -- 1 once the merchant has saved them
    banned  $BLOB NOT NULL,
    allowed $BLOB NOT NULL
);

CREATE TABLE audit_log (
    id      $KEY PRIMARY KEY, -- sorts by time
    done_at BIGINT NOT NULL,
    who     $TEXT NOT NULL,
    what    $TEXT NOT NULL,
    detail  $TEXT NOT NULL
);

CREATE TABLE reviews (
    product_id $KEY NOT NULL,
    user_id    $KEY NOT NULL,
    rating     INTEGER NOT NULL CHECK (rating BETWEEN 1 AND 5),
    body       $TEXT NOT NULL, -- as written: it is masked when read
    posted_at  BIGINT NOT NULL,
    PRIMARY KEY (product_id, user_id),
    FOREIGN KEY (product_id) REFERENCES products (id),
    FOREIGN KEY (user_id) REFERENCES users (id)
);
CREATE INDEX reviews_by_time ON reviews (product_id, posted_at);

-- A sale has units of its own, apart from its product's stock.
CREATE TABLE sales (
    id         $KEY PRIMARY KEY,
    product_id $KEY NOT NULL,
    price      BIGINT NOT NULL CHECK (price >= 0),
    units      INTEGER NOT NULL,
    stock      INTEGER NOT NULL,
    starts_at  BIGINT NOT NULL,
    ends_at    BIGINT NOT NULL,
    paused     INTEGER, -- 1 or 0, and NULL if it never was
    top_up     $KEY,    -- the id of the last one, so that a form sent twice counts once
    CHECK (stock BETWEEN 0 AND units),
    FOREIGN KEY (product_id) REFERENCES products (id)
);
CREATE INDEX sales_by_end ON sales (ends_at);

CREATE TABLE orders (
    id          $KEY PRIMARY KEY,
    token       $KEY UNIQUE, -- holds even if Redis forgets that it was used
    request     $KEY UNIQUE, -- likewise, a digest of the Idempotency-Key or the sale's pass
    user_id     $KEY NOT NULL,
    product_id  $KEY NOT NULL,
    quantity    INTEGER NOT NULL CHECK (quantity > 0),
    total       BIGINT NOT NULL,
    status      $KEY NOT NULL CHECK (status IN ('unpaid', 'paid', 'cancelled')),
    placed_at   BIGINT NOT NULL,
    pay_by      BIGINT NOT NULL,
    hurried_at  BIGINT,
    sale_id     $KEY,
    reservation $KEY UNIQUE,
    to_release  INTEGER NOT NULL DEFAULT 0, -- 1 from its cancelling until Redis has the unit back
    FOREIGN KEY (user_id) REFERENCES users (id),
    FOREIGN KEY (product_id) REFERENCES products (id),
    FOREIGN KEY (sale_id) REFERENCES sales (id)
);
CREATE INDEX orders_by_user ON orders (user_id, placed_at);
CREATE INDEX orders_by_deadline ON orders (status, pay_by);
CREATE INDEX orders_by_sale ON orders (sale_id, user_id);
CREATE INDEX orders_by_reminder ON orders (hurried_at);
CREATE INDEX orders_to_release ON orders (to_release);
