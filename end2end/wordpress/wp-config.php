<?php

// The test site's settings. Its folder holds the document root, the database's socket and its public address.

declare(strict_types=1);

define('FIXTURE_FOLDER', dirname(__DIR__));

define('DB_HOST', 'localhost:' . FIXTURE_FOLDER . '/mariadb.sock');
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
$table_prefix = 'wp_';

define('WP_HOME', file_get_contents(FIXTURE_FOLDER . '/public-url'));
define('WP_SITEURL', WP_HOME);
define('WP_DEFAULT_THEME', 'twentytwentythree');

// Nothing runs unless a test asks for it.
define('DISABLE_WP_CRON', true);
define('DISALLOW_FILE_MODS', true);

require_once ABSPATH . 'wp-settings.php';
