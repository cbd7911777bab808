--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: structout_bundle_counts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_counts (
    environment text NOT NULL,
    node text NOT NULL,
    hash text NOT NULL,
    shadow bigint NOT NULL,
    outcome text NOT NULL,
    runs bigint NOT NULL,
    requests bigint NOT NULL,
    tokens bigint NOT NULL,
    elapsed_ms bigint NOT NULL
);


--
-- Name: structout_bundle_gated; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_gated (
    environment text NOT NULL
);


--
-- Name: structout_bundle_holds; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_holds (
    holder text NOT NULL,
    hash text NOT NULL
);


--
-- Name: structout_bundle_log; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_log (
    seq bigint NOT NULL,
    unix_ms bigint NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    bundle text,
    hash text,
    detail text NOT NULL
);


--
-- Name: structout_bundle_log_seq_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.structout_bundle_log ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.structout_bundle_log_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: structout_bundle_releases; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_releases (
    environment text NOT NULL,
    node text NOT NULL,
    structure text NOT NULL,
    manifest text NOT NULL,
    revision bigint NOT NULL
);


--
-- Name: structout_bundles; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundles (
    hash text NOT NULL,
    id text NOT NULL,
    version text NOT NULL,
    structure text NOT NULL,
    files text,
    stage text NOT NULL,
    gate_passed bigint,
    published_ms bigint NOT NULL,
    stage_ms bigint NOT NULL
);


--
-- Name: structout_migrations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_migrations (
    component text NOT NULL,
    version bigint NOT NULL
);


--
-- Name: structout_outbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_outbox (
    id bigint NOT NULL,
    intent_key text NOT NULL,
    action text NOT NULL,
    arguments text NOT NULL,
    state text NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    lease bigint DEFAULT 0 NOT NULL,
    in_doubt bigint DEFAULT 0 NOT NULL,
    conflicts bigint DEFAULT 0 NOT NULL,
    result text,
    last_error text,
    created_ms bigint NOT NULL,
    due_ms bigint,
    delivered_ms bigint
);


--
-- Name: structout_outbox_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.structout_outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.structout_outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Data for Name: structout_bundle_counts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_counts VALUES ('staging', 'shadow', 'bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb', 1, 'ok', 11, 11, 0, 0);
INSERT INTO public.structout_bundle_counts VALUES ('staging', 'shadow', 'cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d', 0, 'ok', 20, 20, 0, 0);
INSERT INTO public.structout_bundle_counts VALUES ('production', 'desk', 'bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb', 0, 'invalid', 1, 3, 0, 0);
INSERT INTO public.structout_bundle_counts VALUES ('production', 'desk', 'bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb', 0, 'paused', 1, 0, 0, 0);
INSERT INTO public.structout_bundle_counts VALUES ('production', 'desk', 'bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb', 0, 'ok', 11, 11, 0, 0);
INSERT INTO public.structout_bundle_counts VALUES ('production', 'desk', 'cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d', 0, 'ok', 9, 9, 0, 0);


--
-- Data for Name: structout_bundle_gated; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_gated VALUES ('production');


--
-- Data for Name: structout_bundle_holds; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_holds VALUES ('baseline:desk', '2f3238344ab7689f87e8065cee31752f3757d3748d8414756bcbfb3ccb4ea4df');
INSERT INTO public.structout_bundle_holds VALUES ('audit', '0a192ab919c497afb121a0b8402450a039b042c47fe5c48aea576cfc9075c1ec');
INSERT INTO public.structout_bundle_holds VALUES ('checkpoint:2e1b9f85fa2d1c37', 'bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb');


--
-- Data for Name: structout_bundle_log; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (1, 1798276524336, 'release', 'publish', 'desk@1', '2f3238344ab7689f87e8065cee31752f3757d3748d8414756bcbfb3ccb4ea4df', '');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (2, 1798276524368, 'release', 'publish', 'desk@2', 'cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d', '');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (3, 1798276524385, 'release', 'publish', 'desk@3', 'bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb', '');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (4, 1798276524405, 'release', 'publish', 'desk@4', '0a192ab919c497afb121a0b8402450a039b042c47fe5c48aea576cfc9075c1ec', '');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (5, 1798276524427, 'release', 'publish', 'desk@5', 'ece56b895e97a9dfdfd514c28a41cd39fe9c3e40b75efcac3c8362ae85fe91b1', '');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (6, 1798276524439, 'release', 'require-gate', NULL, NULL, 'production, on');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (7, 1798276524448, 'release', 'gate', 'desk@1', '2f3238344ab7689f87e8065cee31752f3757d3748d8414756bcbfb3ccb4ea4df', 'passed ["correct >= 1"] on the cases 59229ffc9aa1bb82');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (8, 1798276524461, 'release', 'gate', 'desk@2', 'cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d', 'passed ["correct >= 1"] on the cases 59229ffc9aa1bb82, with desk@1 as baseline');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (9, 1798276524470, 'release', 'gate', 'desk@3', 'bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb', 'failed ["correct >= 1"] on the cases cfdc1aa75660a49e');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (10, 1798276524479, 'release', 'promote', 'desk@1', '2f3238344ab7689f87e8065cee31752f3757d3748d8414756bcbfb3ccb4ea4df', 'production/desk, was empty');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (11, 1798276524490, 'release', 'promote', 'desk@2', 'cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d', 'production/desk, was desk@1');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (12, 1798276524500, 'release', 'promote', 'desk@2', 'cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d', 'staging/tenants, was empty');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (13, 1798276524506, 'release', 'promote', 'desk@2', 'cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d', 'staging/shadow, was empty');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (14, 1798276524512, 'release', 'promote', 'desk@2', 'cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d', 'staging/gone, was empty');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (15, 1798276524522, 'release', 'withdraw', 'desk@2', 'cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d', 'staging/gone, was desk@2');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (16, 1798276524528, 'release', 'canary', 'desk@4', '0a192ab919c497afb121a0b8402450a039b042c47fe5c48aea576cfc9075c1ec', 'production/desk, canary on 10% of keys, was desk@2');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (17, 1798276524532, 'release', 'rollback', 'desk@2', 'cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d', 'production/desk, was desk@2 with desk@4 as canary on 10% of keys');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (18, 1798276524539, 'release', 'canary', 'desk@3', 'bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb', 'production/desk, canary on 50% of keys, was desk@2');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (19, 1798276524549, 'release', 'canary', 'desk@3', 'bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb', 'staging/tenants, canary for ["t1"], was desk@2');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (20, 1798276524557, 'release', 'canary', 'desk@3', 'bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb', 'staging/shadow, shadow on 50% of keys, was desk@2');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (21, 1798276524561, 'release', 'retire', 'desk@1', '2f3238344ab7689f87e8065cee31752f3757d3748d8414756bcbfb3ccb4ea4df', 'deprecated');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (22, 1798276524571, 'release', 'retire', 'desk@4', '0a192ab919c497afb121a0b8402450a039b042c47fe5c48aea576cfc9075c1ec', 'deprecated');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (23, 1798276524595, 'release', 'retire', 'desk@4', '0a192ab919c497afb121a0b8402450a039b042c47fe5c48aea576cfc9075c1ec', 'disabled');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (24, 1798276524599, 'release', 'retire', 'desk@5', 'ece56b895e97a9dfdfd514c28a41cd39fe9c3e40b75efcac3c8362ae85fe91b1', 'deprecated');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (25, 1798276524611, 'release', 'retire', 'desk@5', 'ece56b895e97a9dfdfd514c28a41cd39fe9c3e40b75efcac3c8362ae85fe91b1', 'disabled');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (26, 1798276524623, 'release', 'retire', 'desk@5', 'ece56b895e97a9dfdfd514c28a41cd39fe9c3e40b75efcac3c8362ae85fe91b1', 'deleted');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (27, 1798276524633, 'release', 'hold', 'desk@4', '0a192ab919c497afb121a0b8402450a039b042c47fe5c48aea576cfc9075c1ec', 'audit');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (28, 1798276524935, 'release', 'hold', 'desk@3', 'bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb', 'checkpoint:2e1b9f85fa2d1c37');


--
-- Data for Name: structout_bundle_releases; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_releases VALUES ('production', 'desk', 'c6d269971b1cd697+0f196a8fc9956e31', '{"node":{"environment":"production","name":"desk"},"structure":"c6d269971b1cd697+0f196a8fc9956e31","stable":{"id":"desk","version":"2","hash":"cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d","degraded":false},"trial":{"candidate":{"id":"desk","version":"3","hash":"bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb","degraded":false},"traffic":{"percent":50}},"earlier":[{"id":"desk","version":"1","hash":"2f3238344ab7689f87e8065cee31752f3757d3748d8414756bcbfb3ccb4ea4df","degraded":false}]}', 7);
INSERT INTO public.structout_bundle_releases VALUES ('staging', 'tenants', 'c6d269971b1cd697+0f196a8fc9956e31', '{"node":{"environment":"staging","name":"tenants"},"structure":"c6d269971b1cd697+0f196a8fc9956e31","stable":{"id":"desk","version":"2","hash":"cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d","degraded":false},"trial":{"candidate":{"id":"desk","version":"3","hash":"bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb","degraded":false},"traffic":{"tenants":["t1"]}},"earlier":[]}', 8);
INSERT INTO public.structout_bundle_releases VALUES ('staging', 'shadow', 'c6d269971b1cd697+0f196a8fc9956e31', '{"node":{"environment":"staging","name":"shadow"},"structure":"c6d269971b1cd697+0f196a8fc9956e31","stable":{"id":"desk","version":"2","hash":"cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d","degraded":false},"trial":{"candidate":{"id":"desk","version":"3","hash":"bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb","degraded":false},"traffic":{"shadow":50}},"earlier":[]}', 9);


--
-- Data for Name: structout_bundles; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundles VALUES ('ece56b895e97a9dfdfd514c28a41cd39fe9c3e40b75efcac3c8362ae85fe91b1', 'desk', '5', 'c6d269971b1cd697+0f196a8fc9956e31', NULL, 'deleted', NULL, 1798276524416, 1798276524622);
INSERT INTO public.structout_bundles VALUES ('cf4ff2bfd62223e551d0c745a8e094ad3b495de3ff808c46b4feb520505f9c9d', 'desk', '2', 'c6d269971b1cd697+0f196a8fc9956e31', '{"bundle.toml":"format = 1\nid = \"desk\"\nversion = 2\ninstructions = \"main.jinja\"\noutput = \"output.json\"\ntools = [\"pay.json\"]\nexamples = \"examples.jsonl\"\n\n[variables]\nshop = \"Acme\"\n\n[model]\ntemperature = 0.0\n","examples.jsonl":"{\"input\": \"A drip.\", \"output\": {\"order\":7,\"remedy\":\"refund\",\"due\":\"2026-03-03\",\"tags\":[\"roof\"],\"priority\":2}}\n","main.jinja":"Resolve it for {{ shop }}.\n","output.json":"{\n  \"format\": 1,\n  \"name\": \"Resolution\",\n  \"structure\": \"c6d269971b1cd697\",\n  \"schema\": {\n    \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n    \"type\": \"object\",\n    \"description\": \"What became of an order.\",\n    \"properties\": {\n      \"order\": {\n        \"type\": \"integer\",\n        \"description\": \"The order''s number.\",\n        \"minimum\": 0,\n        \"maximum\": 18446744073709551615\n      },\n      \"remedy\": {\n        \"type\": \"string\",\n        \"description\": \"refund: Money back.\\nreplace: Another one is sent.\",\n        \"enum\": [\n          \"refund\",\n          \"replace\"\n        ]\n      },\n      \"due\": {\n        \"description\": \"When it is due, if the message says.\\nA date, such as 2031-04-09.\",\n        \"anyOf\": [\n          {\n            \"type\": \"string\",\n            \"format\": \"date\"\n          },\n          {\n            \"type\": \"null\"\n          }\n        ]\n      },\n      \"tags\": {\n        \"type\": \"array\",\n        \"items\": {\n          \"type\": \"string\",\n          \"pattern\": \"^[a-z]+$\"\n        },\n        \"maxItems\": 3\n      },\n      \"priority\": {\n        \"type\": \"integer\",\n        \"minimum\": 1,\n        \"maximum\": 5\n      }\n    },\n    \"required\": [\n      \"order\",\n      \"remedy\",\n      \"tags\",\n      \"priority\"\n    ]\n  }\n}\n","pay.json":"{\n  \"format\": 1,\n  \"name\": \"pay\",\n  \"structure\": \"682214ab8b06ec23\",\n  \"schema\": {\n    \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n    \"type\": \"object\",\n    \"description\": \"Pays money back.\",\n    \"properties\": {\n      \"order\": {\n        \"type\": \"integer\",\n        \"minimum\": 0,\n        \"maximum\": 18446744073709551615\n      },\n      \"amount\": {\n        \"type\": \"string\",\n        \"description\": \"A decimal number in a string, such as \\\"19.99\\\".\",\n        \"pattern\": \"^-?[0-9]{1,29}(\\\\.[0-9]{1,28})?$\"\n      }\n    },\n    \"required\": [\n      \"order\",\n      \"amount\"\n    ]\n  }\n}\n"}', 'active', 1, 1798276524364, 1798276524364);
INSERT INTO public.structout_bundles VALUES ('bb8ec0a94cacdda6f5c39071560a8133ffbe6c855d881df9211842b432ef82fb', 'desk', '3', 'c6d269971b1cd697+0f196a8fc9956e31', '{"bundle.toml":"format = 1\nid = \"desk\"\nversion = 3\ninstructions = \"main.jinja\"\noutput = \"output.json\"\ntools = [\"pay.json\"]\nexamples = \"examples.jsonl\"\n\n[variables]\nshop = \"Acme\"\n\n[model]\ntemperature = 0.0\n","examples.jsonl":"{\"input\": \"A drip.\", \"output\": {\"order\":7,\"remedy\":\"refund\",\"due\":\"2026-03-03\",\"tags\":[\"roof\"],\"priority\":2}}\n","main.jinja":"Resolve it for {{ shop }}.\n","output.json":"{\n  \"format\": 1,\n  \"name\": \"Resolution\",\n  \"structure\": \"c6d269971b1cd697\",\n  \"schema\": {\n    \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n    \"type\": \"object\",\n    \"description\": \"What became of an order.\",\n    \"properties\": {\n      \"order\": {\n        \"type\": \"integer\",\n        \"description\": \"The order''s number.\",\n        \"minimum\": 0,\n        \"maximum\": 18446744073709551615\n      },\n      \"remedy\": {\n        \"type\": \"string\",\n        \"description\": \"refund: Money back.\\nreplace: Another one is sent.\",\n        \"enum\": [\n          \"refund\",\n          \"replace\"\n        ]\n      },\n      \"due\": {\n        \"description\": \"When it is due, if the message says.\\nA date, such as 2031-04-09.\",\n        \"anyOf\": [\n          {\n            \"type\": \"string\",\n            \"format\": \"date\"\n          },\n          {\n            \"type\": \"null\"\n          }\n        ]\n      },\n      \"tags\": {\n        \"type\": \"array\",\n        \"items\": {\n          \"type\": \"string\",\n          \"pattern\": \"^[a-z]+$\"\n        },\n        \"maxItems\": 3\n      },\n      \"priority\": {\n        \"type\": \"integer\",\n        \"minimum\": 1,\n        \"maximum\": 5\n      }\n    },\n    \"required\": [\n      \"order\",\n      \"remedy\",\n      \"tags\",\n      \"priority\"\n    ]\n  }\n}\n","pay.json":"{\n  \"format\": 1,\n  \"name\": \"pay\",\n  \"structure\": \"682214ab8b06ec23\",\n  \"schema\": {\n    \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n    \"type\": \"object\",\n    \"description\": \"Pays money back.\",\n    \"properties\": {\n      \"order\": {\n        \"type\": \"integer\",\n        \"minimum\": 0,\n        \"maximum\": 18446744073709551615\n      },\n      \"amount\": {\n        \"type\": \"string\",\n        \"description\": \"A decimal number in a string, such as \\\"19.99\\\".\",\n        \"pattern\": \"^-?[0-9]{1,29}(\\\\.[0-9]{1,28})?$\"\n      }\n    },\n    \"required\": [\n      \"order\",\n      \"amount\"\n    ]\n  }\n}\n"}', 'active', 0, 1798276524380, 1798276524380);
INSERT INTO public.structout_bundles VALUES ('2f3238344ab7689f87e8065cee31752f3757d3748d8414756bcbfb3ccb4ea4df', 'desk', '1', 'c6d269971b1cd697+0f196a8fc9956e31', '{"bundle.toml":"format = 1\nid = \"desk\"\nversion = 1\ninstructions = \"main.jinja\"\noutput = \"output.json\"\ntools = [\"pay.json\"]\nexamples = \"examples.jsonl\"\n\n[variables]\nshop = \"Acme\"\n\n[model]\ntemperature = 0.0\n","examples.jsonl":"{\"input\": \"A drip.\", \"output\": {\"order\":7,\"remedy\":\"refund\",\"due\":\"2026-03-03\",\"tags\":[\"roof\"],\"priority\":2}}\n","main.jinja":"Resolve it for {{ shop }}.\n","output.json":"{\n  \"format\": 1,\n  \"name\": \"Resolution\",\n  \"structure\": \"c6d269971b1cd697\",\n  \"schema\": {\n    \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n    \"type\": \"object\",\n    \"description\": \"What became of an order.\",\n    \"properties\": {\n      \"order\": {\n        \"type\": \"integer\",\n        \"description\": \"The order''s number.\",\n        \"minimum\": 0,\n        \"maximum\": 18446744073709551615\n      },\n      \"remedy\": {\n        \"type\": \"string\",\n        \"description\": \"refund: Money back.\\nreplace: Another one is sent.\",\n        \"enum\": [\n          \"refund\",\n          \"replace\"\n        ]\n      },\n      \"due\": {\n        \"description\": \"When it is due, if the message says.\\nA date, such as 2031-04-09.\",\n        \"anyOf\": [\n          {\n            \"type\": \"string\",\n            \"format\": \"date\"\n          },\n          {\n            \"type\": \"null\"\n          }\n        ]\n      },\n      \"tags\": {\n        \"type\": \"array\",\n        \"items\": {\n          \"type\": \"string\",\n          \"pattern\": \"^[a-z]+$\"\n        },\n        \"maxItems\": 3\n      },\n      \"priority\": {\n        \"type\": \"integer\",\n        \"minimum\": 1,\n        \"maximum\": 5\n      }\n    },\n    \"required\": [\n      \"order\",\n      \"remedy\",\n      \"tags\",\n      \"priority\"\n    ]\n  }\n}\n","pay.json":"{\n  \"format\": 1,\n  \"name\": \"pay\",\n  \"structure\": \"682214ab8b06ec23\",\n  \"schema\": {\n    \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n    \"type\": \"object\",\n    \"description\": \"Pays money back.\",\n    \"properties\": {\n      \"order\": {\n        \"type\": \"integer\",\n        \"minimum\": 0,\n        \"maximum\": 18446744073709551615\n      },\n      \"amount\": {\n        \"type\": \"string\",\n        \"description\": \"A decimal number in a string, such as \\\"19.99\\\".\",\n        \"pattern\": \"^-?[0-9]{1,29}(\\\\.[0-9]{1,28})?$\"\n      }\n    },\n    \"required\": [\n      \"order\",\n      \"amount\"\n    ]\n  }\n}\n"}', 'deprecated', 1, 1798276524314, 1798276524561);
INSERT INTO public.structout_bundles VALUES ('0a192ab919c497afb121a0b8402450a039b042c47fe5c48aea576cfc9075c1ec', 'desk', '4', 'c6d269971b1cd697+0f196a8fc9956e31', '{"bundle.toml":"format = 1\nid = \"desk\"\nversion = 4\ninstructions = \"main.jinja\"\noutput = \"output.json\"\ntools = [\"pay.json\"]\nexamples = \"examples.jsonl\"\n\n[variables]\nshop = \"Acme\"\n\n[model]\ntemperature = 0.0\n","examples.jsonl":"{\"input\": \"A drip.\", \"output\": {\"order\":7,\"remedy\":\"refund\",\"due\":\"2026-03-03\",\"tags\":[\"roof\"],\"priority\":2}}\n","main.jinja":"Resolve it for {{ shop }}.\n","output.json":"{\n  \"format\": 1,\n  \"name\": \"Resolution\",\n  \"structure\": \"c6d269971b1cd697\",\n  \"schema\": {\n    \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n    \"type\": \"object\",\n    \"description\": \"What became of an order.\",\n    \"properties\": {\n      \"order\": {\n        \"type\": \"integer\",\n        \"description\": \"The order''s number.\",\n        \"minimum\": 0,\n        \"maximum\": 18446744073709551615\n      },\n      \"remedy\": {\n        \"type\": \"string\",\n        \"description\": \"refund: Money back.\\nreplace: Another one is sent.\",\n        \"enum\": [\n          \"refund\",\n          \"replace\"\n        ]\n      },\n      \"due\": {\n        \"description\": \"When it is due, if the message says.\\nA date, such as 2031-04-09.\",\n        \"anyOf\": [\n          {\n            \"type\": \"string\",\n            \"format\": \"date\"\n          },\n          {\n            \"type\": \"null\"\n          }\n        ]\n      },\n      \"tags\": {\n        \"type\": \"array\",\n        \"items\": {\n          \"type\": \"string\",\n          \"pattern\": \"^[a-z]+$\"\n        },\n        \"maxItems\": 3\n      },\n      \"priority\": {\n        \"type\": \"integer\",\n        \"minimum\": 1,\n        \"maximum\": 5\n      }\n    },\n    \"required\": [\n      \"order\",\n      \"remedy\",\n      \"tags\",\n      \"priority\"\n    ]\n  }\n}\n","pay.json":"{\n  \"format\": 1,\n  \"name\": \"pay\",\n  \"structure\": \"682214ab8b06ec23\",\n  \"schema\": {\n    \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n    \"type\": \"object\",\n    \"description\": \"Pays money back.\",\n    \"properties\": {\n      \"order\": {\n        \"type\": \"integer\",\n        \"minimum\": 0,\n        \"maximum\": 18446744073709551615\n      },\n      \"amount\": {\n        \"type\": \"string\",\n        \"description\": \"A decimal number in a string, such as \\\"19.99\\\".\",\n        \"pattern\": \"^-?[0-9]{1,29}(\\\\.[0-9]{1,28})?$\"\n      }\n    },\n    \"required\": [\n      \"order\",\n      \"amount\"\n    ]\n  }\n}\n"}', 'disabled', NULL, 1798276524402, 1798276524594);


--
-- Data for Name: structout_migrations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_migrations VALUES ('outbox', 1);
INSERT INTO public.structout_migrations VALUES ('bundle', 1);


--
-- Data for Name: structout_outbox; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_outbox OVERRIDING SYSTEM VALUE VALUES (1, 'dead in doubt', 'pay', '{"cents":18446744073709551615,"share":0.1,"tags":["b","a"],"to":"Zoë 李"}', 'dead', 2, 2, 1, 0, NULL, 'there is no lookup', 1798276523299, NULL, NULL);
INSERT INTO public.structout_outbox OVERRIDING SYSTEM VALUE VALUES (2, 'delivered', 'pay', '{"cents":18446744073709551615,"share":0.1,"tags":["b","a"],"to":"Zoë 李"}', 'delivered', 1, 1, 0, 0, '{"receipt":17}', NULL, 1798276523391, NULL, 1798276523412);
INSERT INTO public.structout_outbox OVERRIDING SYSTEM VALUE VALUES (4, 'accepted', 'pay', '{"cents":18446744073709551615,"share":0.1,"tags":["b","a"],"to":"Zoë 李"}', 'accepted', 1, 1, 1, 0, NULL, NULL, 1798276523452, 1798276528484, NULL);
INSERT INTO public.structout_outbox OVERRIDING SYSTEM VALUE VALUES (5, 'dead', 'pay', '{"cents":18446744073709551615,"share":0.1,"tags":["b","a"],"to":"Zoë 李"}', 'dead', 1, 1, 0, 0, NULL, 'the account is closed', 1798276523500, NULL, NULL);
INSERT INTO public.structout_outbox OVERRIDING SYSTEM VALUE VALUES (6, 'not applied', 'pay', '{"cents":18446744073709551615,"share":0.1,"tags":["b","a"],"to":"Zoë 李"}', 'pending', 1, 1, 0, 0, NULL, 'the bank is busy', 1798276523513, 1798276527987, NULL);
INSERT INTO public.structout_outbox OVERRIDING SYSTEM VALUE VALUES (7, 'in doubt', 'pay', '{"cents":18446744073709551615,"share":0.1,"tags":["b","a"],"to":"Zoë 李"}', 'pending', 1, 1, 1, 0, NULL, 'the reply was lost', 1798276523522, 1798276528522, NULL);
INSERT INTO public.structout_outbox OVERRIDING SYSTEM VALUE VALUES (8, 'sending', 'pay', '{"cents":18446744073709551615,"share":0.1,"tags":["b","a"],"to":"Zoë 李"}', 'sending', 1, 1, 0, 0, NULL, NULL, 1798276523532, 1798276528535, NULL);
INSERT INTO public.structout_outbox OVERRIDING SYSTEM VALUE VALUES (9, 'new', 'pay', '{"cents":18446744073709551615,"share":0.1,"tags":["b","a"],"to":"Zoë 李"}', 'pending', 0, 0, 0, 0, NULL, NULL, 1798276524236, 1798276524236, NULL);
INSERT INTO public.structout_outbox OVERRIDING SYSTEM VALUE VALUES (3, 'called back', 'pay', '{"cents":18446744073709551615,"share":0.1,"tags":["b","a"],"to":"Zoë 李"}', 'delivered', 1, 1, 0, 1, '"late"', NULL, 1798276523418, NULL, 1798276524241);


--
-- Name: structout_bundle_log_seq_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.structout_bundle_log_seq_seq', 28, true);


--
-- Name: structout_outbox_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.structout_outbox_id_seq', 9, true);


--
-- Name: structout_bundle_counts structout_bundle_counts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_counts
    ADD CONSTRAINT structout_bundle_counts_pkey PRIMARY KEY (environment, node, hash, shadow, outcome);


--
-- Name: structout_bundle_gated structout_bundle_gated_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_gated
    ADD CONSTRAINT structout_bundle_gated_pkey PRIMARY KEY (environment);


--
-- Name: structout_bundle_holds structout_bundle_holds_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_holds
    ADD CONSTRAINT structout_bundle_holds_pkey PRIMARY KEY (holder);


--
-- Name: structout_bundle_log structout_bundle_log_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_log
    ADD CONSTRAINT structout_bundle_log_pkey PRIMARY KEY (seq);


--
-- Name: structout_bundle_releases structout_bundle_releases_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_releases
    ADD CONSTRAINT structout_bundle_releases_pkey PRIMARY KEY (environment, node, structure);


--
-- Name: structout_bundles structout_bundles_id_version_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundles
    ADD CONSTRAINT structout_bundles_id_version_key UNIQUE (id, version);


--
-- Name: structout_bundles structout_bundles_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundles
    ADD CONSTRAINT structout_bundles_pkey PRIMARY KEY (hash);


--
-- Name: structout_migrations structout_migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_migrations
    ADD CONSTRAINT structout_migrations_pkey PRIMARY KEY (component);


--
-- Name: structout_outbox structout_outbox_intent_key_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_outbox
    ADD CONSTRAINT structout_outbox_intent_key_key UNIQUE (intent_key);


--
-- Name: structout_outbox structout_outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_outbox
    ADD CONSTRAINT structout_outbox_pkey PRIMARY KEY (id);


--
-- Name: structout_outbox_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX structout_outbox_due ON public.structout_outbox USING btree (action, due_ms, id) WHERE (due_ms IS NOT NULL);


--
-- Name: structout_outbox_state; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX structout_outbox_state ON public.structout_outbox USING btree (state, id);


--
-- PostgreSQL database dump complete
--


