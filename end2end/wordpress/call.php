<?php

// php call.php DOCUMENT_ROOT FUNCTION JSON_ARGUMENTS
// Calls a function inside WordPress as its administrator, and prints the result as JSON.

declare(strict_types=1);

[, $documentRoot, $function, $arguments] = $argv;

// Otherwise a site with no tables redirects to its installer.
define('WP_INSTALLING', $function === 'Fixture\install');
$_SERVER['HTTP_HOST'] = $_SERVER['SERVER_NAME'] = '127.0.0.1';

require "$documentRoot/wp-load.php";
require_once ABSPATH . 'wp-admin/includes/admin.php';
require __DIR__ . '/content.php';
require __DIR__ . '/install.php';

if (!WP_INSTALLING) {
    wp_set_current_user(Fixture\ADMINISTRATOR_ID);
}
$result = $function(...json_decode($arguments, true, flags: JSON_THROW_ON_ERROR));
echo json_encode(Fixture\orThrow($result), JSON_THROW_ON_ERROR);
